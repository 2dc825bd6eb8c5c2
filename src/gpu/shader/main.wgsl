// Each workgroup finds its operation in the table, and does its part of that. op.rs has the same layout and numbers.

const THREADS = 128u;
const ELEMENTS = 256u;

// Output `o` reads input `o * stride + tap * dilation - padding`.
struct Axis {
    input: u32,
    output: u32,
    taps: u32,
    stride: u32,
    dilation: u32,
    padding: u32,
}

struct Op {
    kind: u32,
    mode: u32,
    first_group: u32,
    groups: u32,
    siblings: u32,
    source: u32,
    result: u32,
    weights: u32,
    extra: u32,
    statistics: u32,
    saved: u32,
    payload: u32,
    count: u32,
    splits: u32,
    channels: u32,
    maps: u32,
    seed: u32,
    threshold: u32,
    rows: Axis,
    columns: Axis,
    @size(136) numbers: array<f32, 10>,
}

@group(0) @binding(0) var<storage, read_write> memory: array<u32>;
@group(0) @binding(1) var<storage, read_write> ops: array<Op>;
@group(0) @binding(2) var<storage, read_write> payload: array<u32>;

fn load(at: u32) -> f32 {
    return bitcast<f32>(memory[at]);
}

fn store(at: u32, value: f32) {
    memory[at] = bitcast<u32>(value);
}

fn divide_up(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}

// The row, column and image of a pixel.
fn unfold(pixel: u32, height: u32, width: u32) -> vec3<u32> {
    let row = pixel / width;
    let image = row / height;
    return vec3(row - image * height, pixel - row * width, image);
}

@compute @workgroup_size(128)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(num_workgroups) size: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
) {
    let number = id.y * size.x + id.x;
    var index = 0u;
    var end = ops[0].siblings;
    while index + 1u < end {
        let middle = (index + end) / 2u;
        if ops[middle].first_group <= number { index = middle; } else { end = middle; }
    }
    let group = number - ops[index].first_group;
    if group >= ops[index].groups { return; }

    let kind = ops[index].kind;
    switch kind {
        case 1u: { product(ops[index], group, thread); }
        case 4u: { depthwise_gradient(ops[index], group, thread); }
        case 5u: { moments(ops[index], group, thread); }
        case 6u: { normalize_forward(ops[index], group, thread); }
        case 7u: { slopes(ops[index], group, thread); }
        case 8u: { normalize_back(ops[index], group, thread); }
        case 12u: { loss(ops[index], group * THREADS + thread); }
        default: {
            let last = min((group + 1u) * ELEMENTS, ops[index].count);
            for (var at = group * ELEMENTS + thread; at < last; at += THREADS) {
                switch kind {
                    case 2u: { slide(ops[index], at); }
                    case 3u: { slide_back(ops[index], at); }
                    case 9u: { input(ops[index], at); }
                    case 10u: { sum(ops[index], at); }
                    case 11u: { merge(ops[index], at); }
                    default: { update(ops[index], at); }
                }
            }
        }
    }
}
