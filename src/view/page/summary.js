// summary.js - the sentences, the tiles, and the lists of changes.

const NCHANGES_LISTED = 6;
const CHANGE_TITLES = {
    hotter: 'Hotter',
    colder: 'Colder',
    appeared: 'Appeared',
    vanished: 'Vanished',
    stale: 'Stale',
};

const CAUSE_TITLES = {
    gone: 'Gone',
    renamed: 'Renamed',
    suffix: 'Another suffix',
    lines: 'Lines moved',
    checksum: 'Another checksum',
    hash: 'Another hash',
};
const WHY_SUFFIXES_DIFFER = 'The name of a static function holds the path of its source file, ' +
    'as the compiler was given it.';

function showSummary() {
    byId('title').textContent = byId('title').title = visible(data.profile.title);
    document.title = `${visible(data.profile.title)} \u2013 profkit`;
    for (const key of total ? ['description', 'reach', 'meaning'] : ['reach'])
        byId(key).textContent = data.profile[key];
    if (!total) return;
    const compact = new Intl.NumberFormat('en-US', {notation: 'compact', maximumFractionDigits: 1});
    byId('tiles').append(tile(isHeap ? amount(total) : compact.format(total),
                              isHeap ? 'allocated' : data.profile.unit));
    for (const mark of [50, 90, 99]) {
        const [count] = data.curve.find(([, share]) => share >= mark / 100);
        byId('tiles').append(tile(withCommas(count),
                                  `${count === 1 ? 'function makes' : 'functions make'} ${mark}%`));
    }
    drawCurve();
}

function changeList(id) {
    const {length, functions: references} = data.changes[id];
    const list = element('ol');
    const more =
        fillInSteps(list, references.map(functionAt), NCHANGES_LISTED,
                    f => element('li', {}, functionLink(f), element('span', {}, thenAndNow(f))));
    const heading = `${CHANGE_TITLES[id]} (${withCommas(length)})`;
    const cut = length > references.length ?
        [remark(`The page has the first ${withCommas(references.length)}.`)] :
        [];
    return element('div', {id}, element('h3', {className: TONES[id]}, heading),
                   length ? list : remark('None.'), more, ...cut);
}

// Each row is a reference to a function, and the text that follows its name.
function functionList(id, heading, rows, ...remarks) {
    const list = element('ol');
    const more =
        fillInSteps(list, rows, NCHANGES_LISTED,
                    ([reference, text]) => element('li', {}, functionLink(functionAt(reference)),
                                                   element('span', {}, text)));
    return element('div', {id}, element('h3', {}, heading), ...remarks, list, more);
}

function suffixList() {
    const rows = data.suffixes.map(([, now]) => [now, percent(functionAt(now).self, total)]);
    return functionList('suffixes', `Another suffix (${withCommas(rows.length)})`, rows,
                        remark(`These both vanished and appeared. ${WHY_SUFFIXES_DIFFER}`));
}

function showFit() {
    const {profile, binary, other_binaries: nothers, causes} = data.fit;
    const whole = Number(data.fit.total), share = `${data.fit.percent.toFixed(1)}%`;
    byId('fit').hidden = false;
    byId('fit-title').textContent =
        `Fit to ${visible(binary)}${nothers ? ` and ${nothers} more` : ''}`;
    byId('fit-note').textContent =
        `A compiler will apply ${share} of the counts in ${visible(profile)} to that source.`;
    byId('tiles').append(tile(share, data.base ? 'of the base fits' : 'fits the binary'));
    for (const [id, {lost, functions: losses}] of Object.entries(causes)) {
        if (!losses.length) continue;
        byId('losses').append(
            functionList(`lost-${id}`, `${CAUSE_TITLES[id]} (${percent(lost, whole)})`,
                         losses.map(([reference, count]) => [reference, percent(count, whole)]),
                         ...id === 'suffix' ? [remark(WHY_SUFFIXES_DIFFER)] : []));
    }
}

function showComparison() {
    byId('comparison').hidden = false;
    byId('comparison-title').textContent = `Since ${visible(data.base.title)}`;
    if (!isComparing) {
        byId('comparison-note').textContent =
            `${total ? 'The base' : 'This profile'} is empty, so there is nothing to compare.`;
        return;
    }
    const sentences = [
        `The lists give each function's own share of the ${data.profile.unit}, then and now.`,
        `The base has ${data.base.reach.replace(/^A /, 'a ')}`,
    ];
    if (data.changes.stale && data.fit && !isCounted && !hasProbes)
        sentences.push('A stale function has lines that moved, so the compiler would misplace ' +
                       'their old counts.');
    else if (data.changes.stale)
        sentences.push('A stale function has changed its control flow, so the compiler would ' +
                       'ignore its old counts.');
    else if (!isHeap)
        sentences.push('Profiles by lines cannot tell whether a function\'s code has changed.');
    byId('comparison-note').textContent = sentences.join(' ');
    if (!isHeap)
        byId('tiles').append(tile(`${(data.similarity * 100).toFixed(1)}%`, 'similar to the base'));
    byId('changes').append(
        ...Object.keys(CHANGE_TITLES).filter(id => data.changes[id]).map(changeList));
    if (data.suffixes.length) byId('changes').append(suffixList());
}
