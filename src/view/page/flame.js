// flame.js - the flame graph. Frames are buttons, so it works by keyboard and with a screen reader.

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 7;
const MIN_FRAME_WIDTH = 4;
const MAX_NROWS = 64;
const MAX_NROWS_ABOVE = 4;
const MAX_FOLDED_SHARE = 1 / 6;  // of the view, so that zooming into a folded block always gains

const MIN_SHOWN_WIDTH = 120;  // of a function that was asked for

let zoomed = rootFrame;
let flameRows = [];  // of buttons, left to right

const frameColour = hue => `hsl(${hue} var(--saturation) var(--lightness))`;
const HUES = {
    call: 20,
    inlined: 46,
};
const TONE_COLOURS = {
    hotter: 'var(--rose)',
    colder: 'var(--fell)',
    stale: frameColour(HUES.inlined),
};

// The change that has the full colour. It has a limit, or one huge change would dull all others.
const fullChange =
    Math.min(0.15, functions.reduce((most, f) => Math.max(most, Math.abs(f.change)), 0));

// A function has the tone of its row. A scope has none, and goes by the sum of its functions.
function changeColourOf(frame) {
    const change = frame.f?.change ?? frame.totals[0] / total - frame.totals[1] / baseTotal;
    const moves = Math.round(Math.abs(change) * 10000) > 0;
    const tone = frame.f ? toneOf(frame.f) : moves && (change > 0 ? 'hotter' : 'colder');
    if (!tone) return 'var(--plain)';
    const size = tone === 'stale' ? 1 : Math.min(1, Math.sqrt(Math.abs(change) / fullChange));
    return `color-mix(in srgb, ${TONE_COLOURS[tone]} ${Math.round(15 + 85 * size)}%, var(--plain))`;
}

function colourOf(frame) {
    if (isComparing) return changeColourOf(frame);
    const isYellow = frame.isInlined || (!hasTree && !frame.f);
    return frameColour((isYellow ? HUES.inlined : HUES.call) - 7 + hashOf(frame.label) % 14);
}

function describeFrame(frame) {
    const {f, totals} = frame;
    const was = isComparing ? `, was ${percent(totals[1], baseTotal)}` : '';
    const parts = [shareOf(totals[0]) + was, amountWithUnit(totals[0])];
    if (isComparing && f && hasTree)
        parts.push(`own share everywhere ${thenAndNow(f)}${f.list ? ` (${f.list})` : ''}`);
    const name = f ? f.brief + f.hint : frame.label;
    parts.push(name + (frame.isFolded ? ', too small to draw' : '') +
               (frame.isInlined ? ' (inlined)' : ''));
    return parts.join(' \u00b7 ');
}

// A function drops its outer scopes until it fits.
function labelWithin({f, label}, width) {
    const nletters = width / LETTER_WIDTH - 1;
    if (nletters < 3) return '';
    if (!f) return label;
    const scopes = hasTree ? f.scope.split(/(?<=::|;)/) : [];
    const text = () => scopes.join('') + f.own + f.hint;
    while (scopes.length && text().length > nletters) scopes.shift();
    return text();
}

function addButton(frame, row, left, width) {
    const button =
        element('button', {className: 'name clipped', tabIndex: -1, frame, row, left, width},
                labelWithin(frame, width));
    button.setAttribute('aria-label', button.title = describeFrame(frame));
    button.classList.toggle('folded', frame.isFolded === true);
    button.style.cssText = `top: ${row * ROW_HEIGHT}px; left: ${left}px; width: ${width}px`;
    if (!frame.isFolded && frame !== rootFrame) button.style.background = colourOf(frame);
    (flameRows[row] ??= []).push(button);
    return button;
}

// Returns whether anything was folded.
function layOut(frame, row, left, scale, maxRow) {
    addButton(frame, row, left, frame.totals[0] * scale);
    if (frame.isFolded && frame !== zoomed) return true;
    const children = childrenOf(frame);
    let isFolded = false;
    for (let i = 0; i < children.length;) {
        let child = children[i];
        const start = i++;
        if (child.totals[0] * scale < MIN_FRAME_WIDTH || row + 1 === maxRow) {
            for (let sum = child.totals[0];
                 i < children.length && sum < zoomed.totals[0] * MAX_FOLDED_SHARE;)
                sum += children[i++].totals[0];
            child = foldedFrame(frame, start, i);
        }
        isFolded =
            child.totals[0] * scale < 2 || layOut(child, row + 1, left, scale, maxRow) || isFolded;
        left += child.totals[0] * scale;
    }
    return isFolded;
}

// A match that is too small to draw is found by following the frames that lead to it.
function markFrames() {
    byId('flame').classList.toggle('searching', isSearching());
    for (const {frame, classList} of flameRows.flat()) {
        classList.toggle('match', frame.f?.matches === true);
        classList.toggle('chosen', frame.f === chosen);
        classList.toggle('leads', isSearching() && holdsMatch(frame));
    }
    showLegend();
}

function drawFlame() {
    const width = byId('flame').clientWidth;
    const hadFocus = byId('flame').contains(document.activeElement);
    const above = [];
    for (let frame = zoomed.parent; frame && above.length < MAX_NROWS_ABOVE; frame = frame.parent)
        above.unshift(frame);
    flameRows = [];
    above.forEach((frame, row) => addButton(frame, row, 0, width).classList.add('above'));
    const isFolded =
        layOut(zoomed, above.length, 0, width / zoomed.totals[0], above.length + MAX_NROWS);
    byId('flame').replaceChildren(...flameRows.flat());
    byId('flame').style.height = `${flameRows.length * ROW_HEIGHT}px`;
    markFrames();
    byId('unzoom').disabled = zoomed === rootFrame;
    byId('flame-status').textContent = describeFrame(zoomed);
    byId('flame-note').textContent = [
        hasTree ?
            'Callers are above their callees.' :
            'This profile has no call stacks, so functions are grouped by file, namespace and class.',
        isComparing ?
            'A frame has the colour of its function\'s row: it shows the change in that ' +
                'function\'s own share of the whole profile, and is stronger for a larger one.' :
            '',
        'Choose a frame to zoom in.',
        isFolded ? 'What is too small or too deep to draw is folded into striped blocks.' : '',
        data.tree.left_out && hasTree ?
            `The ${
                plural(data.tree.left_out,
                       'coldest frame')} of the tree count only in their callers.` :
            '',
    ].join(' ');
    const [stop] = flameRows[above.length];
    makeTabStop(byId('flame'), stop);
    if (hadFocus) stop.focus({preventScroll: true});
}

// A frame that is a function is chosen too.
function zoomTo(frame, f = frame.f) {
    address.go({
        zoom: addressOf(frame),
        ...f &&
            {
                function: f.key
            }
    });
}

function zoomOut() {
    address.go({zoom: addressOf(zoomed.parent)});
}

function focusFrame(button) {
    makeTabStop(byId('flame'), button);
    button.focus();
}

// Leaves the keyboard on the function's frame.
function showInFlame(f, frame = frameShowing(f, MIN_SHOWN_WIDTH / byId('flame').clientWidth)) {
    zoomTo(frame, f);
    reveal(byId('flame-section'));
    focusFrame(flameRows.flat().find(button => button.frame.f === f && !button.matches('.above')));
}

function showZoom() {
    zoomed = frameAt(address.state.zoom);
    drawFlame();
    byId('flame-box').scrollTop = 0;
}

function neighbourOf(button, key) {
    const row = flameRows[button.row];
    const overlaps = other => other.left < button.left + button.width - 0.01 &&
        other.left + other.width > button.left + 0.01;
    return {
        ArrowLeft: () => row[row.indexOf(button) - 1],
        ArrowRight: () => row[row.indexOf(button) + 1],
        ArrowUp: () => flameRows[button.row - 1]?.find(overlaps),
        ArrowDown: () => flameRows[button.row + 1]?.find(overlaps),
    }[key]
        ?.();
}

// From outside the graph, an arrow moves on from where the keyboard last was in it.
function moveInFlame(key) {
    const stop = byId('flame').querySelector('[tabindex="0"]');
    focusFrame(neighbourOf(stop, key) ?? stop);
}

function legendEntries() {
    if (isSearching()) return [['var(--match)', 'match'], ['var(--leads)', 'leads to one']];
    if (isComparing)
        return [
            [TONE_COLOURS.hotter, 'own share rose'], [TONE_COLOURS.colder, 'fell'],
            ['var(--plain)', 'unchanged'],
            ...data.changes.stale?.length ? [[TONE_COLOURS.stale, 'stale']] : []
        ];
    const [call, inlined] = [HUES.call, HUES.inlined].map(frameColour);
    return hasTree ? [[call, 'called'], [inlined, 'inlined']] :
                     [[inlined, 'scope'], [call, 'function']];
}

function showLegend() {
    byId('legend').replaceChildren(...legendEntries().flatMap(
        ([colour, word]) => [element('i', {style: `background: ${colour}`}), word]));
}

function setUpFlame() {
    const flame = byId('flame');
    const tell = ({target}) => target.frame && (byId('flame-status').textContent = target.title);
    flame.addEventListener('mouseover', tell);
    flame.addEventListener('focusin', tell);
    // The second click of a double click would land on whatever the first one moved there.
    flame.addEventListener('click', ({target: {frame}, detail: nclicks}) => {
        if (frame && nclicks < 2) zoomTo(frame);
    });
    byId('unzoom').onclick = () => {
        zoomTo(rootFrame);
        flameRows[0][0].focus({preventScroll: true});
    };
    let width = flame.clientWidth;
    new ResizeObserver(() => {
        if (width !== (width = flame.clientWidth)) requestAnimationFrame(drawFlame);
    }).observe(flame);
}
