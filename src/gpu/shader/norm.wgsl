
// BatchNorm with its ReLU, on `count` rows of `channels` sums at `source`. A workgroup takes one of `splits` chunks
// of the rows, and up to 32 channels. One pass leaves each chunk's sums in `extra`, and the next adds them up.
// `weights` holds the scales and then the shifts; `saved` the means, the factors, and the gradients of both.

const BATCH = 0u;
const RUNNING = 1u;

var<workgroup> partial: array<vec2<f32>, 128>;

// A thread's channel and rows.
struct Column {
    channel: u32,
    chunk: u32,
    first: u32,
    end: u32,
    stride: u32,
    // Whether it writes its chunk's totals.
    leads: bool,
}

fn column_of(op: Op, group: u32, thread: u32) -> Column {
    let width = min(32u, 1u << (32u - countLeadingZeros(op.channels - 1u)));
    let blocks = divide_up(op.channels, 32u);
    let channel = group % blocks * 32u + thread % width;
    let chunk = group / blocks;
    let share = divide_up(op.count, op.splits);
    let exists = channel < op.channels;
    let end = select(0u, min((chunk + 1u) * share, op.count), exists);
    return Column(min(channel, op.channels - 1u), chunk, chunk * share + thread / width, end, THREADS / width, exists && thread < width);
}

// The sum over the threads that share a channel.
fn column_total(own: Column, value: vec2<f32>, thread: u32) -> vec2<f32> {
    partial[thread] = value;
    workgroupBarrier();
    let width = THREADS / own.stride;
    var total = vec2(0.0);
    for (var other = thread % width; other < THREADS; other += width) { total += partial[other]; }
    return total;
}

fn load_pair(op: Op, at: u32, own: Column) -> vec2<f32> {
    return vec2(load(at + own.channel), load(at + op.channels + own.channel));
}

fn store_pair(op: Op, at: u32, own: Column, pair: vec2<f32>) {
    store(at + own.channel, pair.x);
    store(at + op.channels + own.channel, pair.y);
}

fn leave_chunk(op: Op, own: Column, sums: vec2<f32>, thread: u32) {
    let total = column_total(own, sums, thread);
    if own.leads { store_pair(op, op.extra + 2u * own.chunk * op.channels, own, total); }
}

fn add_chunks(op: Op, own: Column, thread: u32) -> vec2<f32> {
    var sums = vec2(0.0);
    for (var chunk = thread / (THREADS / own.stride); chunk < op.splits; chunk += own.stride) {
        sums += load_pair(op, op.extra + 2u * chunk * op.channels, own);
    }
    return column_total(own, sums, thread);
}

// Sums are taken about the first value, so that a large mean does not drown the variance.
fn moments(op: Op, group: u32, thread: u32) {
    let own = column_of(op, group, thread);
    let origin = load(op.source + own.channel);
    var sums = vec2(0.0);
    for (var row = own.first; row < own.end; row += own.stride) {
        let value = load(op.source + row * op.channels + own.channel) - origin;
        sums += vec2(value, value * value);
    }
    leave_chunk(op, own, sums, thread);
}

fn normalize_forward(op: Op, group: u32, thread: u32) {
    let own = column_of(op, group, thread);
    let count = f32(op.count);
    let origin = load(op.source + own.channel);
    let running = load_pair(op, op.statistics, own);
    var spread = running;
    var seen = vec2(origin, (origin - running.x) * (origin - running.x));
    if op.mode == BATCH {
        let means = add_chunks(op, own, thread) / count;
        spread = vec2(origin + means.x, abs(means.y - means.x * means.x));
        seen = spread * vec2(1.0, count / (count - 1.0));
    }
    let factor = 1.0 / sqrt(spread.y + op.numbers[0]);
    if own.leads && own.chunk == 0u && op.mode != RUNNING {
        store_pair(op, op.saved, own, vec2(spread.x, factor));
        store_pair(op, op.statistics, own, running + (seen - running) * op.numbers[1]);
    }
    let affine = load_pair(op, op.weights, own);
    for (var row = own.first; row < own.end; row += own.stride) {
        let at = row * op.channels + own.channel;
        let value = fma((load(op.source + at) - spread.x) * factor, affine.x, affine.y);
        // Unlike `max`, this passes on what is not a number.
        store(op.result + at, select(value, 0.0, value <= 0.0));
    }
}

// A normalised value, and the gradient at `result` as the ReLU lets it through.
fn slope_at(op: Op, at: u32, saved: vec2<f32>, affine: vec2<f32>) -> vec2<f32> {
    let normal = (load(op.source + at) - saved.x) * saved.y;
    return vec2(normal, select(load(op.result + at), 0.0, fma(normal, affine.x, affine.y) <= 0.0));
}

fn slopes(op: Op, group: u32, thread: u32) {
    let own = column_of(op, group, thread);
    let saved = load_pair(op, op.saved, own);
    let affine = load_pair(op, op.weights, own);
    var sums = vec2(0.0);
    for (var row = own.first; row < own.end; row += own.stride) {
        let slope = slope_at(op, row * op.channels + own.channel, saved, affine);
        sums += vec2(slope.x * slope.y, slope.y);
    }
    leave_chunk(op, own, sums, thread);
}

// Replaces the sums by their gradient.
fn normalize_back(op: Op, group: u32, thread: u32) {
    let own = column_of(op, group, thread);
    let saved = load_pair(op, op.saved, own);
    let affine = load_pair(op, op.weights, own);
    let totals = add_chunks(op, own, thread);
    if own.leads && own.chunk == 0u { store_pair(op, op.saved + 2u * op.channels, own, totals); }
    let means = select(vec2(0.0), totals / f32(op.count), op.mode == BATCH);
    for (var row = own.first; row < own.end; row += own.stride) {
        let at = row * op.channels + own.channel;
        let slope = slope_at(op, at, saved, affine);
        store(op.source + at, affine.x * saved.y * (slope.y - means.y - slope.x * means.x));
    }
}
