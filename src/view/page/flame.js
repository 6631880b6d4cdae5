// flame.js - the flame graph. Frames are buttons, so it works by keyboard and with a screen reader.

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 7;
const MIN_FRAME_WIDTH = 4;
const MAX_NROWS = 64;
const MAX_NROWS_ABOVE = 4;
const MAX_FOLDED_SHARE = 1 / 6;  // of the view, so that zooming into a folded block always gains

let zoomed = rootFrame;
let flameRows = [];  // of buttons, left to right

const frameColour = hue => `hsl(${hue} var(--saturation) var(--lightness))`;
const HUES = {
    call: 20,
    inlined: 48,
    hotter: 6,
    colder: 212
};

function colourOf(frame) {
    if (isComparing) {
        const [now, before] = [frame.totals[0] / total, frame.totals[1] / baseTotal];
        const strength =
            Math.round(Math.min(1, 2 * Math.abs(now - before) / Math.max(now, before)) * 100);
        return `color-mix(in srgb, ${frameColour(now > before ? HUES.hotter : HUES.colder)} ${
            strength}%, var(--plain))`;
    }
    let hash = 0;
    for (let i = 0; i < Math.min(frame.label.length, 80); i++)
        hash = (hash * 31 + frame.label.charCodeAt(i)) >>> 0;
    return frameColour((frame.isInlined || (!hasTree && !frame.f) ? HUES.inlined : HUES.call) - 7 +
                       hash % 14);
}

function describeFrame(frame) {
    const base = isComparing ? `, was ${percent(frame.totals[1] / baseTotal)}` : '';
    const name =
        frame.isFolded ? `${frame.label}, too small to draw` : frame.f?.label ?? frame.label;
    return `${percent(frame.totals[0] / total)}${base} \u00b7 ${
               amountWithUnit(frame.totals[0])} \u00b7 ` +
        `${name}${frame.isInlined ? ' (inlined)' : ''}`;
}

// A function drops its outer scopes until it fits.
function labelWithin(frame, width) {
    const nletters = width / LETTER_WIDTH - 1;
    if (nletters < 3) return '';
    if (!frame.f || frame.label.length <= nletters) return frame.label;
    const scopes = scopesOf(frame.f).slice();
    while (scopes.length > 1 && scopes.join('::').length > nletters) scopes.shift();
    return scopes.join('::');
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
            child = foldedFrame(frame, children.slice(start, i));
        }
        isFolded =
            child.totals[0] * scale < 2 || layOut(child, row + 1, left, scale, maxRow) || isFolded;
        left += child.totals[0] * scale;
    }
    return isFolded;
}

// A match that is too small to draw is found by following the frames that lead to it.
function markMatches() {
    byId('flame').classList.toggle('searching', isSearching());
    for (const {frame, classList} of flameRows.flat()) {
        classList.toggle('match', frame.f?.matches === true);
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
    markMatches();
    byId('unzoom').disabled = zoomed === rootFrame;
    byId('flame-status').textContent = describeFrame(zoomed);
    byId('flame-note').textContent = [
        hasTree ?
            'Callers are above their callees.' :
            'This profile has no call stacks, so functions are grouped by file, namespace and class.',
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

function zoomTo(frame) {
    zoomed = frame;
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

function showLegend() {
    const entries = isComparing ? [[HUES.hotter, 'hotter'], [HUES.colder, 'colder']] :
        hasTree                 ? [[HUES.call, 'called'], [HUES.inlined, 'inlined']] :
                                  [[HUES.inlined, 'scope'], [HUES.call, 'function']];
    const swatches = isSearching() ? [['var(--match)', 'match'], ['var(--leads)', 'leads to one']] :
                                     entries.map(([hue, word]) => [frameColour(hue), word]);
    byId('legend').replaceChildren(...swatches.flatMap(
        ([colour, word]) => [element('i', {style: `background: ${colour}`}), word]));
}

function setUpFlame() {
    const flame = byId('flame');
    const tell = ({target}) => target.frame && (byId('flame-status').textContent = target.title);
    flame.addEventListener('mouseover', tell);
    flame.addEventListener('focusin', tell);
    flame.addEventListener('click', ({target: {frame}}) => {
        if (frame) zoomTo(frame);
        if (frame?.f) choose(frame.f, false);
    });
    flame.addEventListener('keydown', event => {
        if (isBrowsersKey(event)) return;
        const next = neighbourOf(event.target, event.key);
        if (event.key.startsWith('Arrow')) event.preventDefault();
        if (next) {
            makeTabStop(flame, next);
            next.focus();
        } else if (event.key === 'Escape' && zoomed.parent) {
            zoomTo(zoomed.parent);
        }
    });
    byId('unzoom').onclick = () => {
        zoomTo(rootFrame);
        flameRows[0][0].focus({preventScroll: true});
    };
    let width = flame.clientWidth;
    new ResizeObserver(() => {
        if (width !== (width = flame.clientWidth)) requestAnimationFrame(drawFlame);
    }).observe(flame);
    drawFlame();
}
