// curve.js - the share that the hottest N functions make, with N on a logarithmic scale.

const MAX_NDOTS = 12;  // a longer curve shows only the dot under the pointer

function shape(tag, attributes, ...children) {
    const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

// Round numbers up to the limit: 1, 2, 5, 10... or, if those would crowd, 1, 10, 100...
function ticksUpTo(limit) {
    const ticks = [];
    for (let power = 1; power <= limit; power *= 10)
        ticks.push(...(limit > 100 ? [power] : [power, 2 * power, 5 * power]));
    return ticks.filter(tick => tick <= limit);
}

function drawCurve() {
    const curves = isComparing ? {base: data.base_curve, now: data.curve} : {now: data.curve};
    const limit = Math.max(2, ...Object.values(curves).map(points => points.at(-1)[0]));
    const xOf = count => 100 * Math.log(count) / Math.log(limit);
    const yOf = share => 100 * (1 - share);

    // Positions are percentages of the plot, so it follows the page's width without a redraw.
    const parts = [];
    for (const share of [0, 0.5, 1]) {
        const y = `${yOf(share)}%`;
        parts.push(shape('line', {x1: 0, x2: '100%', y1: y, y2: y}),
                   shape('text', {x: -6, y, dy: 4, 'text-anchor': 'end'}, `${share * 100}%`));
    }
    for (const tick of ticksUpTo(limit)) {
        const x = `${xOf(tick)}%`;
        parts.push(
            shape('line', {x1: x, x2: x, y1: 0, y2: '100%'}),
            shape('text', {x, y: '100%', dy: 16, 'text-anchor': 'middle'}, withCommas(tick)));
    }
    for (const [name, points] of Object.entries(curves)) {
        const line = shape('polyline', {
            points: points.map(([count, share]) => [xOf(count), yOf(share)]).join(' '),
            'vector-effect': 'non-scaling-stroke',
        });
        const dotAt = ([count, share]) =>
            shape('circle', {cx: `${xOf(count)}%`, cy: `${yOf(share)}%`, r: 4},
                  shape('title', {}, `${plural(count, 'function')}: ${(share * 100).toFixed(1)}%`));
        parts.push(shape('g', {class: points.length > MAX_NDOTS ? `${name} dense` : name},
                         shape('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none'}, line),
                         ...points.map(dotAt)));
    }
    byId('curve').replaceChildren(...parts);
    byId('curve-caption').textContent = `Share of the ${
        data.profile.unit} in the N hottest functions${isComparing ? '; the base is dashed' : ''}`;
}
