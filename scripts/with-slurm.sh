#!/usr/bin/env bash
# Runs a command inside a real Slurm of two one-core nodes, node1 and node2, that nothing else can reach.
#
#     scripts/with-slurm.sh evocnn evolve --dataset mnist-basic --config quick --executor slurm
#
# Needs Linux, and Debian's slurmctld, slurmd, slurm-client and iproute2. The cluster ends with the command.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
PATH="$PATH:/usr/sbin:/sbin"

if [ $$ != 1 ]; then
    for program in slurmctld slurmd sbatch ip; do
        command -v $program >/dev/null || { echo "$0: $program is not installed" >&2; exit 1; }
    done
    as_root=()
    [ "$(id -u)" = 0 ] || as_root=(--map-root-user)
    exec unshare "${as_root[@]}" --net --uts --pid --fork --kill-child --mount-proc "$BASH" "$0" "$@"
fi

# Slurm runs without authentication here, which is safe only where loopback is the whole network.
[ -z "$(ip -oneline address)" ] || { echo "$0: not in a network namespace of its own" >&2; exit 1; }
hostname localhost
ip link set lo up
# Slurm resolves no name while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo

home="$(mktemp -d)"
trap 'kill -KILL -1 2>/dev/null; wait; rm -rf "$home"' EXIT
mkdir "$home"/{state,node1,node2}
echo 'CgroupPlugin=cgroup/v1' >"$home/cgroup.conf"
cat >"$home/slurm.conf" <<END
ClusterName=evocnn-test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=1
KillWait=2
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/slurmctld.log
SlurmdLogFile=$home/%n.log
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=1 RealMemory=4000
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=1 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES State=UP
END
export SLURM_CONF="$home/slurm.conf" SLURM_CLUSTER_NAME=evocnn-test

slurmctld
slurmd -N node1
slurmd -N node2
for attempt in $(seq 300); do
    [ "$(sinfo --noheader --states=idle --responding --format=%D 2>/dev/null)" = 2 ] && break
    [ "$attempt" != 300 ] || { echo "$0: Slurm did not start" >&2; tail "$home"/*.log >&2; exit 1; }
    sleep 0.1
done
"$@"
