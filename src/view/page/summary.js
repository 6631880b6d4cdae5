// summary.js - the sentences, the tiles, the curve, and the lists of changes.

const NCHANGES_LISTED = 8;

function tile(value, label) {
    return element('div', {}, element('dt', {}, label), element('dd', {}, value));
}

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

function changeList(id, title, changed, weight) {
    changed.sort((a, b) => weight(b) - weight(a));
    const items =
        changed.slice(0, NCHANGES_LISTED)
            .map(f => element(
                     'li', {}, functionLink(f, 'tail'),
                     element('span', {}, `${percent(f.baseShare)} \u2192 ${percent(f.share)}`)));
    return element(
        'div', {id}, element('h3', {className: id}, `${title} (${withCommas(changed.length)})`),
        items.length ? element('ol', {}, ...items) : element('p', {className: 'faint'}, 'None.'));
}

function showComparison() {
    byId('comparison').hidden = false;
    byId('comparison-title').textContent = `Since ${visible(data.base.title)}`;
    if (!isComparing) {
        byId('comparison-note').textContent =
            `${total ? 'The base' : 'This profile'} is empty, so there is nothing to compare.`;
        return;
    }
    byId('comparison-note').textContent =
        `The base has ${data.base.reach} Each function's own share of its profile is compared.` +
        (isHeap ?
             '' :
             ` A stale one has changed its control flow, so the compiler would ignore its old counts.`);
    if (!isHeap)
        byId('tiles').append(tile(`${(data.similarity * 100).toFixed(1)}%`, 'similar to the base'));
    const moved = sign => functions.filter(f => !f.isStale && sign * f.change >= LEAST_CHANGE);
    byId('changes').append(changeList('hotter', 'Hotter', moved(1), f => f.change),
                           changeList('colder', 'Colder', moved(-1), f => -f.change));
    if (!isHeap)
        byId('changes').append(changeList('stale', 'Stale', functions.filter(f => f.isStale),
                                          f => Math.max(f.share, f.baseShare)));
}
