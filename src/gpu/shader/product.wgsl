
// Convolutions and dense layers as matrix products, whose left side is gathered from `source` as it is needed.
//
//   mode       rows of the result   its columns   summed over         right side, at `weights`
//   DIRECT     output pixels        maps          taps and channels   the filters
//   ADJOINT    input pixels         channels      taps and maps       the filters
//   GRADIENT   taps and channels    maps          output pixels       the output's gradient
//
// `count` is the images. A workgroup takes 64 rows and 32 columns, and one of `splits` parts of the sum.

const ADJOINT = 1u;
const GRADIENT = 2u;
const DEPTH = 16u;
// A place that stays outside every image, whatever is added to it.
const NOWHERE = vec3(-0x10000000, 0, 0);

var<workgroup> corners: array<vec3<i32>, 64>;
// A row of 16 and one more, so that rows start in different banks.
var<workgroup> left: array<vec4<f32>, 272>;
var<workgroup> right: array<vec4<f32>, 128>;

// A place is a row, a column and an offset. A pixel's and a tap's add up to that of a value.
fn place_of_pixel(op: Op, pixel: u32) -> vec3<i32> {
    let padding = vec2<i32>(vec2(op.rows.padding, op.columns.padding));
    if op.mode == ADJOINT {
        let at = unfold(pixel, op.rows.input, op.columns.input);
        return vec3(vec2<i32>(at.xy) + padding, i32(at.z * op.rows.output * op.columns.output * op.maps));
    }
    let at = unfold(pixel, op.rows.output, op.columns.output);
    let corner = vec2<i32>(at.xy * vec2(op.rows.stride, op.columns.stride)) - padding;
    return vec3(corner, i32(at.z * op.rows.input * op.columns.input * op.channels));
}

fn place_of_tap(op: Op, term: u32) -> vec3<i32> {
    let depth = select(op.channels, op.maps, op.mode == ADJOINT);
    let tap = term / depth;
    let row = tap / op.columns.taps;
    let reach = vec2<i32>(vec2(row * op.rows.dilation, (tap - row * op.columns.taps) * op.columns.dilation));
    return vec3(select(reach, -reach, op.mode == ADJOINT), i32(term - tap * depth));
}

// `shape` is the height, width and channels of the source. Only every so many `steps` of a place fall on a value.
fn gather(source: u32, place: vec3<i32>, shape: vec3<u32>, steps: vec2<u32>) -> f32 {
    var at = vec2<u32>(place.xy);
    if steps.x * steps.y > 1u {
        at = select(shape.xy, at / steps, at % steps == vec2(0u));
    }
    // A load that always happens lets the next begin before it ends.
    let is_inside = all(at < shape.xy);
    let value = load(source + select(0u, u32(place.z) + (at.x * shape.y + at.y) * shape.z, is_inside));
    return select(0.0, value, is_inside);
}

fn store_row(at: u32, column: u32, width: u32, values: vec4<f32>) {
    if column < width { store(at, values.x); }
    if column + 1u < width { store(at + 1u, values.y); }
    if column + 2u < width { store(at + 2u, values.z); }
    if column + 3u < width { store(at + 3u, values.w); }
}

fn product(op: Op, group: u32, thread: u32) {
    let taps = op.rows.taps * op.columns.taps;
    // The rows, columns and terms.
    var sides = vec3(op.count * op.rows.output * op.columns.output, op.maps, taps * op.channels);
    var shape = vec3(op.rows.input, op.columns.input, op.channels);
    var steps = vec2(1u);
    if op.mode == GRADIENT {
        sides = sides.zyx;
    } else if op.mode == ADJOINT {
        sides = vec3(op.count * op.rows.input * op.columns.input, op.channels, taps * op.maps);
        shape = vec3(op.rows.output, op.columns.output, op.maps);
        steps = vec2(op.rows.stride, op.columns.stride);
    }
    let tile = unfold(group, divide_up(sides.x, 64u), divide_up(sides.y, 32u));
    let share = divide_up(divide_up(sides.z, op.splits), DEPTH) * DEPTH;
    let end = min((tile.z + 1u) * share, sides.z);
    if thread < 64u {
        let row = min(tile.x * 64u + thread, sides.x - 1u);
        if op.mode == GRADIENT { corners[thread] = place_of_tap(op, row); } else { corners[thread] = place_of_pixel(op, row); }
    }
    let column = tile.y * 32u + thread % 8u * 4u;
    let columns = min(vec4(column) + vec4(0u, 1u, 2u, 3u), vec4(sides.y - 1u)) * select(1u, op.maps, op.mode == ADJOINT);

    var sums = mat4x4<f32>();
    workgroupBarrier();
    for (var first = tile.z * share; first < end; first += DEPTH) {
        let term = first + thread % DEPTH;
        var place = NOWHERE;
        if term < end {
            if op.mode == GRADIENT { place = place_of_pixel(op, term); } else { place = place_of_tap(op, term); }
        }
        let quad = thread / DEPTH;
        let upper = gather_four(op.source, place, 4u * quad, shape, steps);
        let lower = gather_four(op.source, place, 4u * quad + 32u, shape, steps);

        // Terms past the end meet zeros on the left.
        let other = min(first + thread / 8u, end - 1u);
        var start = other * op.maps;
        if op.mode == ADJOINT { start = other + other / op.maps * (op.channels - 1u) * op.maps; }
        let at = vec4(op.weights + start) + columns;
        right[thread] = vec4(load(at.x), load(at.y), load(at.z), load(at.w));
        left[thread % DEPTH * 17u + quad] = upper;
        left[thread % DEPTH * 17u + quad + 8u] = lower;
        workgroupBarrier();
        if column < sides.y {
            sums = add_four(add_four(add_four(add_four(sums, 0u, thread), 4u, thread), 8u, thread), 12u, thread);
        }
        workgroupBarrier();
    }

    let row = tile.x * 64u + thread / 8u * 4u;
    let at = op.result + (tile.z * sides.x + row) * sides.y + column;
    if row < sides.x { store_row(at, column, sides.y, sums[0]); }
    if row + 1u < sides.x { store_row(at + sides.y, column, sides.y, sums[1]); }
    if row + 2u < sides.x { store_row(at + 2u * sides.y, column, sides.y, sums[2]); }
    if row + 3u < sides.x { store_row(at + 3u * sides.y, column, sides.y, sums[3]); }
}

fn gather_four(source: u32, place: vec3<i32>, row: u32, shape: vec3<u32>, steps: vec2<u32>) -> vec4<f32> {
    return vec4(
        gather(source, place + corners[row], shape, steps),
        gather(source, place + corners[row + 1u], shape, steps),
        gather(source, place + corners[row + 2u], shape, steps),
        gather(source, place + corners[row + 3u], shape, steps),
    );
}

// Spelt out, since the guard that wgpu puts on every loop keeps drivers from unrolling it.
fn add_four(sums: mat4x4<f32>, term: u32, thread: u32) -> mat4x4<f32> {
    return add_one(add_one(add_one(add_one(sums, term, thread), term + 1u, thread), term + 2u, thread), term + 3u, thread);
}

fn add_one(sums: mat4x4<f32>, term: u32, thread: u32) -> mat4x4<f32> {
    let a = left[term * 17u + thread / 8u];
    let b = right[term * 8u + thread % 8u];
    return mat4x4(fma(vec4(a.x), b, sums[0]), fma(vec4(a.y), b, sums[1]), fma(vec4(a.z), b, sums[2]), fma(vec4(a.w), b, sums[3]));
}
