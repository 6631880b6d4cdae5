// detail.js - one function: its figures, lines, targets, callers and contexts.

const NFRAMES_LISTED = 8;
let chosen = null;

// A table whose rows are made a few at a time.
function listing(id, title, headings, items, nshown, cellsOf) {
    if (!items.length) return [];
    const body = element('tbody');
    const addSome = count => {
        body.append(...items.slice(body.rows.length, body.rows.length + count)
                        .map(item => element('tr', {}, ...cellsOf(item))));
        more.hidden = body.rows.length === items.length;
    };
    // The button may vanish, and must not take the keyboard's place with it.
    const onclick = () => {
        const first = body.rows.length;
        addSome(NROWS_AT_ONCE);
        Object.assign(body.rows[first], {tabIndex: -1}).focus();
    };
    const more = element('button', {onclick}, 'Show more');
    addSome(nshown);
    const head = headings.map((text, i) => element('th', {className: i === 2 ? 'wide' : ''}, text));
    return [
        element('h3', {}, `${title} (${withCommas(items.length)})`),
        element('table', {id}, element('thead', {}, element('tr', {}, ...head)), body),
        more,
    ];
}

const isCounted = data.kind === 'instrumentation';
const hasProbes = data.profile.traits.includes('probes');
const siteText = (line, detail) =>
    `${isCounted || hasProbes ? '' : '+'}${line}${detail ? `${isHeap ? ':' : '.'}${detail}` : ''}`;
const wideCell = (...children) => element('td', {className: 'wide'}, ...children);
const largestOf = items => items.reduce((most, {count}) => Math.max(most, Number(count)), 0) || 1;

function lineListings(f) {
    const lines = linesOf(f);
    if (!lines)
        return [element('p', {className: 'faint'},
                        'Its lines are left out, to keep the page small.')];
    const own = lines.filter(line => !line.target);
    const targets = lines.filter(line => line.target).sort((a, b) => b.count - a.count);
    const [largestLine, largestTarget] = [largestOf(own), largestOf(targets)];
    const site = isCounted ? 'Counter' : hasProbes ? 'Probe' : 'Line';
    return [
        ...listing('lines', `${site}s`, [site, unitTitle, ''], own, 12,
                   ({line, detail, count}) => {
                       const bar = Object.assign(barCell('', Number(count) / largestLine),
                                                 {className: 'bar wide rising'});
                       return [textCell(siteText(line, detail)), textCell(amount(count)), bar];
                   }),
        ...listing('targets', isCounted ? 'Targets of indirect calls' : 'Call targets',
                   [isCounted ? 'Site' : site, 'Calls', 'Target'], targets, 6,
                   ({line, detail, count, target}) => [textCell(siteText(line, detail)),
                                                       barCell(withCommas(count),
                                                               Number(count) / largestTarget),
                                                       wideCell(functionLink(target))]),
    ];
}

function callerListing(f) {
    const calls = callsTo(f);
    const sum = calls.reduce((all, {count}) => all + count, 0);
    return listing(
        'callers', isCounted ? 'Indirect callers' : 'Callers', ['Share', 'Calls', 'Caller'], calls,
        6,
        ({caller, count}) => [barCell(percent(count / sum), count / sum),
                              textCell(withCommas(count)), wideCell(functionLink(caller))]);
}

function showInFlame(frame) {
    zoomTo(frame);
    byId('flame').querySelector('[tabindex="0"]').focus();
}

function contextText(branch) {
    const [tree] = trees;
    const path = tree.pathTo(branch);
    const calls = path.slice(1)
                      .slice(-NFRAMES_LISTED)
                      .map(i => `${functions[tree.function [tree.parent[i]]].brief}:${
                               siteText(tree.line[i], tree.detail[i])}`);
    if (!calls.length) return '(no recorded caller)';
    return `${calls.length < path.length - 1 ? '\u2026 \u203a ' : ''}${calls.join(' \u203a ')}${
        tree.inlined[branch] ? ' (inlined)' : ''}`;
}

function contextListing(f) {
    const [tree] = trees;
    return listing(
        'contexts', 'Contexts', ['Inclusive', 'Self', 'Reached through'],
        hasTree ? tree.branchesOf(f.id, false) : [], 6,
        i => [barCell(percent(tree.total[i] / total), tree.total[i] / total / f.inclusiveShare),
              textCell(percent(tree.self[i] / total)),
              wideCell(element('button',
                               {className: 'name', onclick: () => showInFlame(frameOfBranch(i))},
                               contextText(i)))]);
}

// With a tree too large for the page, the graph and the contexts hold only a part of a function.
function missingPart(f, drawn) {
    const share = drawn / total;
    if (!hasTree || !data.tree.left_out || percent(share) === percent(f.inclusiveShare)) return [];
    return [element('p', {className: 'faint'},
                    `Its contexts on this page make ${percent(share)}; colder ones are left out.`)];
}

function figuresOf(f) {
    const figures = [`${amountWithUnit(data.self[f.id])} of its own (${percent(f.share)})`];
    if (hasTree)
        figures.push(`${amount(data.inclusive[f.id])} inclusive (${percent(f.inclusiveShare)})`);
    if (data.entries) figures.push(plural(data.entries[f.id], 'call'));
    if (isHeap && Number(data.allocations[f.id]))
        figures.push(`${plural(data.allocations[f.id], 'allocation')} that lived ${
            duration(meanLifetime(f))} on average`);
    if (isComparing)
        figures.push(`${percent(f.baseShare)} in the base${f.isStale ? ', which is stale' : ''}`);
    return `${figures.join('; ')}.`;
}

function choose(f, isGoingThere) {
    chosen = f;
    markChosenRow();
    const detail = byId('detail');
    const onclick = () => showInFlame(frameOfFunction(f));
    const drawn = hasTree ? frameOfFunction(f).totals[0] : Number(data.self[f.id]);
    detail.replaceChildren(
        element('h2', {className: 'name'}, f.label),
        element('p', {className: 'name faint clipped', title: f.mangled}, f.mangled),
        element('p', {}, figuresOf(f)), ...missingPart(f, drawn),
        element('button', {id: 'focus', onclick, hidden: !drawn}, 'Show in the flame graph'),
        ...lineListings(f), ...callerListing(f), ...contextListing(f));
    detail.scrollTop = 0;
    if (isGoingThere) detail.focus();
}
