
// Pooling and depthwise convolutions, in which each channel keeps to itself. Max pooling notes its taps in `extra`.

const DEPTHWISE = 0u;
const MAX = 2u;

// The input pixel under a tap of the window at `output`; negative on padding.
fn pixel_under(op: Op, output: vec3<u32>, row: u32, column: u32) -> i32 {
    let y = output.x * op.rows.stride + row * op.rows.dilation - op.rows.padding;
    let x = output.y * op.columns.stride + column * op.columns.dilation - op.columns.padding;
    return select(-1, i32((output.z * op.rows.input + y) * op.columns.input + x), y < op.rows.input && x < op.columns.input);
}

fn slide(op: Op, at: u32) {
    let channel = at % op.channels;
    let output = unfold(at / op.channels, op.rows.output, op.columns.output);
    var total = 0.0;
    var winner = 0u;
    var tap = 0u;
    for (var row = 0u; row < op.rows.taps; row++) {
        for (var column = 0u; column < op.columns.taps; column++) {
            let pixel = pixel_under(op, output, row, column);
            if pixel >= 0 {
                let value = load(op.source + u32(pixel) * op.channels + channel);
                if op.mode == DEPTHWISE {
                    total += value * load(op.weights + tap * op.channels + channel);
                } else if op.mode != MAX {
                    total += value / f32(op.rows.taps * op.columns.taps);
                } else if tap == 0u || value > total {
                    total = value;
                    winner = tap;
                }
            }
            tap++;
        }
    }
    store(op.result + at, total);
    if op.mode == MAX { memory[op.extra + at] = winner; }
}

// The first output whose window reaches the padded position `at`, and the one after the last.
fn outputs_over(axis: Axis, at: u32) -> vec2<u32> {
    let reach = (axis.taps - 1u) * axis.dilation;
    return vec2(divide_up(max(at, reach) - reach, axis.stride), min(at / axis.stride + 1u, axis.output));
}

fn slide_back(op: Op, at: u32) {
    let channel = at % op.channels;
    let place = unfold(at / op.channels, op.rows.input, op.columns.input) + vec3(op.rows.padding, op.columns.padding, 0u);
    let rows = outputs_over(op.rows, place.x);
    let columns = outputs_over(op.columns, place.y);
    let dilation = vec2(op.rows.dilation, op.columns.dilation);
    var total = 0.0;
    for (var row = rows.x; row < rows.y; row++) {
        for (var column = columns.x; column < columns.y; column++) {
            let reach = place.xy - vec2(row * op.rows.stride, column * op.columns.stride);
            let tap = reach.x / dilation.x * op.columns.taps + reach.y / dilation.y;
            let output = ((place.z * op.rows.output + row) * op.columns.output + column) * op.channels + channel;
            var share = 1.0 / f32(op.rows.taps * op.columns.taps);
            if op.mode == MAX {
                share = f32(memory[op.extra + output] == tap);
            } else if op.mode == DEPTHWISE {
                share = f32(all(reach % dilation == vec2(0u))) * load(op.weights + tap * op.channels + channel);
            }
            total += share * load(op.source + output);
        }
    }
    store(op.result + at, total);
}

// `weights` is the output's gradient. The result is `[chunk][tap][channel]`.
fn depthwise_gradient(op: Op, group: u32, thread: u32) {
    let blocks = divide_up(op.channels, 32u);
    let taps = op.rows.taps * op.columns.taps;
    let tap = group / blocks % taps;
    let own = column_of(op, group / blocks / taps * blocks + group % blocks, thread);
    var total = 0.0;
    for (var row = own.first; row < own.end; row += own.stride) {
        let output = unfold(row, op.rows.output, op.columns.output);
        let pixel = pixel_under(op, output, tap / op.columns.taps, tap % op.columns.taps);
        if pixel >= 0 {
            total += load(op.source + u32(pixel) * op.channels + own.channel) * load(op.weights + row * op.channels + own.channel);
        }
    }
    let all_rows = column_total(own, vec2(total), thread);
    if own.leads { store(op.result + group / blocks * op.channels + own.channel, all_rows.x); }
}
