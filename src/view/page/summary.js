// summary.js - the sentences, the tiles, and the lists of changes.

const NCHANGES_LISTED = 6;
const CHANGE_TITLES = {
    hotter: 'Hotter',
    colder: 'Colder',
    appeared: 'Appeared',
    vanished: 'Vanished',
    stale: 'Stale',
};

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
    if (data.changes.stale)
        sentences.push('A stale function has changed its control flow, so the compiler would ' +
                       'ignore its old counts.');
    else if (!isHeap)
        sentences.push('Profiles by lines cannot tell whether a function\'s code has changed.');
    byId('comparison-note').textContent = sentences.join(' ');
    if (!isHeap)
        byId('tiles').append(tile(`${(data.similarity * 100).toFixed(1)}%`, 'similar to the base'));
    byId('changes').append(
        ...Object.keys(CHANGE_TITLES).filter(id => data.changes[id]).map(changeList));
}
