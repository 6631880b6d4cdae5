// detail.js - one function: its figures, lines, callers, targets and contexts.

const NLINES_LISTED = 8;
const NCALLS_LISTED = 6;
const NFRAMES_LISTED = 4;

let chosen = null;

// A table whose rows are made a few at a time. Its last column is wide.
function listing(id, title, headings, items, nshown, cellsOf) {
    if (!items.length) return [];
    const body = element('tbody');
    const more = fillInSteps(body, items, nshown, item => element('tr', {}, ...cellsOf(item)));
    const head = headings.map(text => element('th', {}, text));
    head.at(-1).className = 'wide';
    return [
        element('h3', {}, `${title} (${withCommas(items.length)})`),
        element('table', {id}, element('thead', {}, element('tr', {}, ...head)), body),
        more,
    ];
}

const hottestFirst = items => items.slice().sort((a, b) => b.count - a.count);
const sumOf = items => items.reduce((sum, {count}) => sum + BigInt(count), 0n);
const siteWord = isCounted ? 'Counter' : hasProbes ? 'Probe' : 'Line';

function siteCell(site) {
    return element(
        'td', {className: 'site', title: siteText(site)},
        element('div', {className: 'tail'}, element('bdi', {dir: 'ltr'}, siteText(site))));
}

// Whatever of the function's figure its lines do not show.
function explainRest(f, lines) {
    const sum = sumOf(lines);
    const rest = BigInt(data.self[f.id]) - sum;
    if (!rest) return [];
    const start = `Its ${siteWord.toLowerCase()}s add up to ${amount(sum)}`;
    let text = `${start}. The profile gives no place for the other ${amount(rest)}.`;
    if (rest < 0)
        text = `${start}, which is ${amount(-rest)} more than its own ${data.profile.unit}. ` +
            'Their counts can include calls and unrolled copies, which its weight leaves out.';
    else if (sum && !isHeap && !hasProbes)
        text = `${start}. The other ${amount(rest)} of its weight comes from their size: a line ` +
            'counts once here, and once for each instruction or byte of its code in the weight.';
    return [element('p', {id: 'rest', className: 'faint'}, text)];
}

// The hottest come first, until the button asks for the order of the source.
function lineListing(f, lines, isInOrder = false) {
    const largest = lines.reduce((most, {count}) => Math.max(most, Number(count)), 1);
    const cellsOf = line => [siteCell(line), textCell(amount(line.count)),
                             Object.assign(barCell('', Number(line.count) / largest),
                                           {className: 'bar wide rising'})];
    const inOrder = () => lines.slice().sort((a, b) => a.line - b.line || a.number - b.number);
    const parts = listing('lines', `${siteWord}s`, [siteWord, isHeap ? 'Bytes' : 'Count', ''],
                          isInOrder ? inOrder() : hottestFirst(lines),
                          isInOrder ? NROWS_AT_ONCE : NLINES_LISTED, cellsOf);
    const box = element('div', {}, ...parts, ...explainRest(f, lines));
    const onclick = () => {
        const other = lineListing(f, lines, !isInOrder);
        box.replaceWith(other);
        other.querySelector('#order').focus();
    };
    if (lines.length > 1)
        parts[0].append(
            element('button', {id: 'order', onclick}, isInOrder ? 'Hottest first' : 'In order'));
    return box;
}

// Those of the call tree, with the inlined calls, as the first level of tree's callers has them.
function callerListing(f) {
    if (!hasTree || !f.inclusive) return [];
    if (!f.callers) return [remark('Its callers are left out, to keep the page small.')];
    const callers = Array.from(recordsOf(f.callers, 2, 2));
    const cellsOf =
        ([reference,
          count]) => [barCell(shareOf(count), count / f.inclusive), textCell(amount(count)),
                      wideCell(functionLink(functionAt(reference)))];
    const parts = listing('callers', 'Callers', ['Inclusive', unitTitle, 'Caller'], callers,
                          NCALLS_LISTED, cellsOf);
    if (callers.length && Number(f.callers[1]))
        parts.push(remark(`Another ${shareOf(f.callers[1])} has no caller in the call tree.`));
    return parts;
}

// otherOf gives the function at the other end of a call.
function callListing(id, title, heading, calls, otherOf) {
    const sum = Number(sumOf(calls));
    return listing(id, title, ['Calls', isCounted ? 'Site' : siteWord, heading],
                   hottestFirst(calls.filter(({count}) => Number(count))), NCALLS_LISTED,
                   call => [barCell(withCommas(call.count), call.count / sum), siteCell(call),
                            wideCell(functionLink(otherOf(call)))]);
}

// The innermost calls, and a button for those before them.
function contextCell(f, branch, nframes = NFRAMES_LISTED) {
    const [tree] = trees;
    const sites = tree.pathTo(branch).slice(1).map(i => tree.siteOf(i));
    const calls =
        sites.slice(-nframes).map(site => `${site.f.own}${site.f.hint} (${siteText(site)})`);
    const text = calls.length ? calls.join(' \u203a ') + (tree.inlined[branch] ? ', inlined' : '') :
                                '(no recorded caller)';
    const cell = wideCell(element(
        'button', {className: 'name path', onclick: () => showInFlame(f, frameOfBranch(branch))},
        text));
    const onclick = () => {
        const whole = contextCell(f, branch, sites.length);
        cell.replaceWith(whole);
        whole.firstChild.focus();
    };
    if (calls.length < sites.length)
        cell.prepend(element('button', {className: 'outer', onclick},
                             `${withCommas(sites.length - calls.length)} more`),
                     ' \u203a ');
    return cell;
}

function contextListing(f) {
    if (!hasTree) return [];
    const [tree] = trees;
    const parts = listing('contexts', 'Contexts', ['Inclusive', 'Self', 'Reached through'],
                          tree.branchesOf(f, false), NCALLS_LISTED,
                          i => [barCell(shareOf(tree.total[i]), tree.total[i] / f.inclusive),
                                textCell(shareOf(tree.self[i])), contextCell(f, i)]);
    const kept = data.tree.left_out ?
        tree.branchesOf(f, true).reduce((sum, i) => sum + tree.total[i], 0) :
        f.inclusive;
    if (kept < f.inclusive)
        parts.push(
            remark(`Its contexts on this page make ${shareOf(kept)}; colder ones are left out.`));
    return parts;
}

function figuresOf(f) {
    const figures = [`Self: ${shareOf(f.self)} (${amountWithUnit(data.self[f.id])})`];
    if (idleness(f)) figures.unshift(idleness(f)[0].toUpperCase() + idleness(f).slice(1));
    if (hasTree)
        figures.push(`Inclusive: ${shareOf(f.inclusive)} (${amount(data.inclusive[f.id])})`);
    if (data.entries) figures.push(plural(data.entries[f.id], 'call'));
    if (isHeap && Number(data.allocations[f.id]))
        figures.push(`${plural(data.allocations[f.id], 'allocation')} that lived ${
            duration(meanLifetime(f))} on average`);
    if (isComparing)
        figures.push(
            `In the base: ${percent(f.baseSelf, baseTotal)}${f.list ? ` (${f.list})` : ''}`);
    return `${figures.join('. ')}.`;
}

// A C++ name can fill a screen, so it opens on request, below the figures.
function wholeName(f) {
    const place = f.path ? `${f.path}:${f.firstLine}` : '';
    const texts = [f.label === f.brief ? '' : f.label, f.mangled, place].filter(Boolean);
    if (!texts.length) return [];
    const start = f.path ? `${fileName(f)}:${f.firstLine} \u00b7 ${f.label}` : texts[0];
    return [element('details', {className: 'name faint'},
                    element('summary', {className: 'clipped'}, start),
                    ...texts.map(text => element('p', {}, text)))];
}

function showDetail() {
    const f = chosen;
    const detail = byId('detail');
    const hadFocus = detail.contains(document.activeElement);
    const lines = linesOf(f);
    detail.replaceChildren(
        element('h2', {}, shortName(f)), element('p', {id: 'figures'}, figuresOf(f)),
        ...wholeName(f),
        element('button', {id: 'focus', onclick: () => showInFlame(f), hidden: !f.inclusive},
                'Show in the flame graph'),
        lines ? lineListing(f, lines.filter(line => !line.target)) :
                remark('Its lines are left out, to keep the page small.'),
        ...callerListing(f),
        ...callListing('calls',
                       isCounted ? 'Indirect calls to it' : 'Calls to it, counted or estimated',
                       'Caller', callsTo(f), call => call.f),
        ...callListing('targets',
                       isCounted ? 'Its indirect calls' : 'Its calls, counted or estimated',
                       'Target', lines?.filter(line => line.target) ?? [], call => call.target),
        ...contextListing(f));
    detail.scrollTop = 0;
    if (hadFocus) detail.focus({preventScroll: true});
}

function goToFunction(f) {
    address.go({function: f.key});
    byId('detail').focus({preventScroll: true});
    reveal(byId('detail'));
}
