
// The operations in which a thread has a value, or an image, to itself.

fn byte(source: u32, at: u32) -> u32 {
    return (memory[source + at / 4u] >> (at % 4u * 8u)) & 255u;
}

fn payload_pair(at: u32) -> vec2<u32> {
    return vec2(payload[at], payload[at + 1u]);
}

// Augments and normalises images, as `Change::apply` in data/augmentation.rs does. The payload is each channel's
// scale and shift, and then for each image its first byte, its origin, its steps across and down, and its light.
fn input(op: Op, at: u32) {
    let channel = at % op.channels;
    let place = unfold(at / op.channels, op.rows.input, op.columns.input);
    let own = op.payload + 2u * op.channels + 9u * place.z;
    let moved = payload_pair(own + 1u) + place.y * payload_pair(own + 3u) + place.x * payload_pair(own + 5u);
    let last = vec2<i32>(vec2(op.columns.input, op.rows.input)) - 1;
    let point = vec2<u32>(clamp(bitcast<vec2<i32>>(moved), vec2(0), 256 * last));
    let part = point % 256u;
    let corner = payload[own] + (point.y / 256u * op.columns.input + point.x / 256u) * op.channels + channel;
    let next = min(part, vec2(1u)) * vec2(op.channels, op.columns.input * op.channels);
    let upper = byte(op.source, corner) * (256u - part.x) + byte(op.source, corner + next.x) * part.x;
    let lower = byte(op.source, corner + next.y) * (256u - part.x) + byte(op.source, corner + next.y + next.x) * part.x;
    let value = f32((upper * (256u - part.y) + lower * part.y + 32768u) >> 16u);
    let light = bitcast<vec2<f32>>(payload_pair(own + 7u));
    let lit = floor(clamp((value - 128.0) * light.x + light.y + 128.5, 0.0, 255.0));
    let normal = bitcast<vec2<f32>>(payload_pair(op.payload + 2u * channel));
    store(op.result + at, lit * normal.x + normal.y);
}

// The sum of `splits` values that lie `count` apart.
fn add_splits(op: Op, at: u32) -> f32 {
    var total = 0.0;
    var split = 0u;
    for (; split + 4u <= op.splits; split += 4u) {
        let four = vec4(at) + (vec4(split) + vec4(0u, 1u, 2u, 3u)) * op.count;
        total += (load(four.x) + load(four.y)) + (load(four.z) + load(four.w));
    }
    for (; split < op.splits; split++) { total += load(at + split * op.count); }
    return total;
}

fn sum(op: Op, at: u32) {
    store(op.result + at, add_splits(op, op.result + at));
}

// Adds a skip connection of `maps` channels, and applies dropout by the hash of kernels/dropout.rs.
fn merge(op: Op, at: u32) {
    var value = load(op.result + at);
    let channel = at % op.channels;
    if channel < op.maps { value += load(op.source + at / op.channels * op.maps + channel); }
    var hash = op.seed + at;
    hash = (hash ^ (hash >> 16u)) * 0x7feb352du;
    hash = (hash ^ (hash >> 15u)) * 0x846ca68bu;
    store(op.result + at, select(0.0, value * op.numbers[0], (hash ^ (hash >> 16u)) >= op.threshold));
}

// Replaces the `maps` logits of an image by the gradient of the mean loss, and adds to its totals in `extra`.
// The payload is each image's label and weight.
fn loss(op: Op, image: u32) {
    if image >= op.count { return; }
    let logits = op.result + image * op.maps;
    let label = payload[op.payload + 2u * image];
    let weight = bitcast<f32>(payload[op.payload + 2u * image + 1u]);
    let spread = op.numbers[0] / f32(op.maps);
    var best = 0u;
    var largest = 0.0;
    var expected = 0.0;
    // Relative to the largest so far.
    var total = 0.0;
    for (var at = 0u; at < op.maps; at++) {
        let logit = load(logits + at) + load(op.weights + at);
        expected += logit * (spread + select(0.0, 1.0 - op.numbers[0], at == label));
        if at == 0u || logit > largest {
            total *= exp(min(largest - logit, 0.0));
            largest = logit;
            best = at;
        }
        total += exp(logit - largest);
    }
    for (var at = 0u; at < op.maps; at++) {
        let probability = exp(load(logits + at) + load(op.weights + at) - largest) / total;
        let wanted = spread + select(0.0, 1.0 - op.numbers[0], at == label);
        store(logits + at, (probability - wanted) * weight / f32(op.count));
    }
    let own = op.extra + 2u * image;
    store(own, load(own) + weight * (log(total) + largest - expected));
    store(own + 1u, load(own + 1u) + f32(best != label));
}

const DAMPED = 1u;
const DAMPED_FIRST = 2u;

// One form for all rules, whose numbers `update_op` in program.rs gives. The moments lie `extra` apart, and are
// zero unless `seed` is set.
fn update(op: Op, at: u32) {
    let own = op.result + at;
    let weight = load(own);
    var gradient = add_splits(op, op.source + at) + op.numbers[0] * weight;
    let before = select(vec2(0.0), vec2(load(own + op.extra), load(own + 2u * op.extra)), op.seed != 0u);
    var second = 0.0;
    var damping = 1.0;
    if op.mode != 0u {
        second = op.numbers[3] * before.y + op.numbers[4] * gradient * gradient;
        damping = sqrt(second) * op.numbers[5] + op.numbers[2];
    }
    if op.mode == DAMPED_FIRST { gradient /= damping; }
    let first = op.numbers[6] * before.x + op.numbers[7] * gradient;
    let change = (op.numbers[8] * gradient + op.numbers[9] * first) / select(1.0, damping, op.mode == DAMPED);
    store(own, op.numbers[1] * weight - change);
    store(own + op.extra, first);
    store(own + 2u * op.extra, second);
}
