// words.js - how the report writes amounts, changes, names and places in the source.

const unitTitle = data.profile.unit[0].toUpperCase() + data.profile.unit.slice(1);

const shareOf = count => percent(count, total);
const duration = ms => ms < 1000 ? `${Math.floor(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;

function amount(count) {
    if (!isHeap) return withCommas(count);
    const power = Math.floor(Math.log2(Math.max(Number(count), 1)) / 10);
    const unit = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'][power];
    return `${(Number(count) / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function amountWithUnit(count) {
    if (isHeap) return amount(count);
    return isCounted ? plural(count, 'count') : `weight ${withCommas(count)}`;
}

// A function has one tone, for its row and for all of its frames. It is "" if nothing changed.
const TONES = {
    hotter: 'hotter',
    appeared: 'hotter',
    colder: 'colder',
    vanished: 'colder',
    stale: 'stale',
};
const toneOf = f => TONES[f.list] ?? '';

const thenAndNow = f => `${percent(f.baseSelf, baseTotal)} \u2192 ${shareOf(f.self)}`;

function changeText(f) {
    const points = Math.abs(f.change * 100).toFixed(2);
    const sign = f.change > 0 ? '+' : '\u2212';
    return element('span', {className: toneOf(f) || 'faint'},
                   f.list && f.change ? sign + points : '0.00');
}

// One line, in which the scopes give way first, then the hint, and the function's own name last.
function shortName(f) {
    const scope = element('bdi', {dir: 'ltr'}, f.scope);
    return element(
        'span', {className: 'name short', title: f.label},
        element('span', {className: 'scope tail'}, scope),
        element('span', {className: 'kept'}, element('span', {className: 'own clipped'}, f.own),
                element('span', {className: 'hint clipped'}, f.hint)));
}

function functionLink(f) {
    return element('button', {className: 'name link', onclick: () => goToFunction(f)},
                   shortName(f));
}

const fileName = f => f.path.slice(f.path.lastIndexOf('/') + 1);

// As tree writes it, but with the discriminator or the probe that tells the parts of a line apart.
function siteText({f, number, detail, line}) {
    const part = detail ? `${isHeap ? ':' : '.'}${detail}` : '';
    if (isCounted) return `${number}${part}`;
    if (hasProbes) return `${line > 0 ? `${fileName(f)}:${line}, ` : ''}probe ${number}${part}`;
    if (line === 0) return 'no line';
    if (line > 0) return `${fileName(f)}:${line}${part}`;
    return number < 0 ? `no line, or ${number}${part}` : `+${number}${part}`;
}
