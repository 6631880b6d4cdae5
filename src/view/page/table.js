// table.js - the table of functions, and the search.

const MAX_NROWS_TO_CHOSEN = 1000;

const countColumn = (id, title, values, format) => ({
    id,
    title,
    isOptional: true,
    key: f => Number(values[f.id]),
    cell: f => textCell(format(values[f.id])),
});

function shareColumn(id, title, key) {
    const largest = functions.reduce((most, f) => Math.max(most, key(f)), 0);
    return {id, title, key, cell: f => barCell(shareOf(key(f)), key(f) / largest)};
}

function nameCell(f) {
    const name = shortName(f);
    const word = ['stale', 'appeared', 'vanished'].includes(f.list) ? f.list : idleness(f);
    if (word) name.lastChild.append(element('span', {className: 'badge'}, word));
    return wideCell(name);
}

const USUAL_SORT = 'self';
const columns = [
    {id: 'name', title: 'Function', isName: true, key: f => f.brief + f.hint, cell: nameCell},
    countColumn('amount', unitTitle, data.self, amount),
    shareColumn(USUAL_SORT, hasTree ? 'Self' : 'Share', f => f.self),
    hasTree &&
        {...shareColumn('inclusive', 'Inclusive', f => f.inclusive), isOptional: isComparing},
    data.entries && countColumn('calls', 'Calls', data.entries, withCommas),
    isHeap && countColumn('allocations', 'Allocations', data.allocations, withCommas),
    isHeap && {
        id: 'lifetime',
        title: 'Lifetime',
        isOptional: true,
        key: meanLifetime,
        cell: f => textCell(Number(data.allocations[f.id]) ? duration(meanLifetime(f)) : '\u2013'),
    },
    isComparing && {
        id: 'change',
        title: 'Change',
        help: 'In its own share since the base, in percentage points',
        key: f => f.change,
        cell: f => textCell(changeText(f)),
    },
].filter(Boolean);

const hasCount = f => f.inclusive > 0 || f.baseSelf > 0;
const isListed = f => hasCount(f) || idleness(f) !== '';
const listed = functions.filter(isListed);
const nidle = listed.filter(f => !hasCount(f)).length;
const IDLE_WORDS = isCounted ? 'that never ran' : `without ${isHeap ? 'allocations' : 'samples'}`;

let matching = [];

const tableBody = () => byId('functions').tBodies[0];
const isSearching = () => address.state.search.trim() !== '';

function addRows() {
    const body = tableBody();
    for (const f of matching.slice(body.rows.length, body.rows.length + NROWS_AT_ONCE)) {
        const cells = columns.map(column => column.cell(f));
        cells.forEach((cell, i) =>
                          cell.classList.toggle('optional', columns[i].isOptional === true));
        body.append(element('tr', {f, tabIndex: body.rows.length ? -1 : 0}, ...cells));
    }
    const nleft = matching.length - body.rows.length;
    byId('more').textContent = `Show more (${withCommas(nleft)} left)`;
    byId('more').hidden = !nleft;
}

// Scrolls the table to the row, but not the page.
function markChosenRow(scrolls) {
    const body = tableBody();
    const index = matching.indexOf(chosen);
    while (scrolls && index >= body.rows.length && index < MAX_NROWS_TO_CHOSEN) addRows();
    body.querySelector('[aria-current]')?.removeAttribute('aria-current');
    const row = body.rows[index];
    if (!row) return;
    row.setAttribute('aria-current', 'true');
    makeTabStop(body, row);
    const box = byId('table-box');
    const headHeight = byId('functions').tHead.offsetHeight;
    if (scrolls)
        box.scrollTop =
            Math.min(row.offsetTop - headHeight,
                     Math.max(box.scrollTop, row.offsetTop + row.offsetHeight - box.clientHeight));
}

function describeMatches() {
    const nrun = matching.filter(hasCount).length;
    const sum = matching.reduce((all, f) => all + f.self, 0);
    const all = withCommas(listed.length - nidle);
    const parts =
        [isSearching() ? `${withCommas(nrun)} of ${all} match, with ${shareOf(sum)}` : all];
    const ngone = matching.filter(f => hasCount(f) && !f.inclusive).length;
    if (ngone) parts.push(`${withCommas(ngone)} of them only in the base`);
    if (nrun < matching.length)
        parts.push(`and ${withCommas(matching.length - nrun)} ${IDLE_WORDS}`);
    if (data.left_out) parts.push(`the ${withCommas(data.left_out)} coldest are left out`);
    return parts.join('; ');
}

// The name may be right all the same, if the page does not have every function.
function explainNoMatch() {
    const start = 'No function on this page has that name.';
    const nleft = data.left_out + data.idle_left_out;
    if (nleft) return `${start} The page leaves out the ${plural(nleft, 'coldest function')}.`;
    if (isCounted)
        return nidle ? start : `${start} A sparse profile leaves out those that never ran.`;
    if (data.profile.functions || data.files.length) return start;
    return `${start} The profile does not list all functions ${IDLE_WORDS}; a report that is ` +
        'given the binary does.';
}

// A search finds functions that never ran, even if the table does not list them otherwise.
function fillTable() {
    const showsIdle = isSearching() || address.state.idle !== '';
    matching = listed.filter(f => f.matches && (showsIdle || hasCount(f)));
    byId('idle').checked = address.state.idle !== '';
    byId('idle-label').hidden = !nidle || isSearching();
    byId('matches').textContent = describeMatches();
    byId('no-match').textContent = matching.length ? '' : explainNoMatch();
    tableBody().replaceChildren();
    byId('table-box').scrollTop = 0;
    addRows();
}

// The address has a column's id, with a "-" before it for the other direction than its usual one.
function sortTable() {
    const id = address.state.sort.replace(/^-/, '');
    const column = columns.find(other => other.id === id) ?? columns[2];
    const isRising = address.state.sort.startsWith('-') !== (column.isName === true);
    const keys = functions.map(column.key);
    const order = (a, b) => (keys[a.id] > keys[b.id]) - (keys[a.id] < keys[b.id]);
    listed.sort((a, b) => (isRising ? order(a, b) : order(b, a)) || a.id - b.id);
    for (const {heading} of columns) heading.removeAttribute('aria-sort');
    column.heading.setAttribute('aria-sort', isRising ? 'ascending' : 'descending');
}

// Every word must be in the name or the file's name, in any case.
function findMatches() {
    const text = address.state.search;
    if (byId('search').value !== text) byId('search').value = text;
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    const searched = f => f.searched ??=
        `${f.label} ${f.brief}${f.hint} ${f.mangled} ${f.path ? fileName(f) : ''}`.toLowerCase();
    for (const f of functions) f.matches = words.every(word => searched(f).includes(word));
    if (hasTree) trees[0].findMatches();
    document.body.classList.toggle('searching', isSearching());
}

// Chooses another row. The keyboard follows, unless it is typing a search.
function moveInTable(key) {
    const body = tableBody();
    const focused = document.activeElement.closest('#functions tbody tr');
    const index = matching.indexOf(focused?.f ?? chosen);
    const at = index < body.rows.length ? index : -1;
    if (key === 'ArrowDown' && at + 1 === body.rows.length) addRows();
    const last = body.rows.length - 1;
    const wanted = {ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: last, Enter: at}[key];
    const row = body.rows[Math.max(0, Math.min(wanted, last))];
    if (!row) return;
    address.go({function: row.f.key}, 'moving');
    if (document.activeElement === byId('search') && key !== 'Enter')
        row.scrollIntoView({block: 'nearest'});
    else
        row.focus();
}

function setUpTable() {
    for (const column of columns) {
        const onclick = () => {
            const isSorted = (address.state.sort || USUAL_SORT) === column.id;
            address.go({sort: isSorted ? `-${column.id}` : column.id});
        };
        column.heading = element('th', {scope: 'col', title: column.help ?? ''},
                                 element('button', {onclick}, column.title));
        column.heading.classList.toggle('wide', column.isName === true);
        column.heading.classList.toggle('optional', column.isOptional === true);
    }
    byId('functions').tHead.append(element('tr', {}, ...columns.map(column => column.heading)));
    const body = tableBody();
    body.onclick = ({target, detail: nclicks}) =>
        nclicks < 2 && goToFunction(target.closest('tr').f);
    body.addEventListener('keydown', ({target, key}) => key === 'Enter' && goToFunction(target.f));
    byId('more').onclick = () => {
        const first = body.rows.length;
        addRows();
        markChosenRow(false);
        makeTabStop(body, body.rows[first]);
        body.rows[first].focus();
    };
    byId('idle-label').append(`and the ${withCommas(nidle)} ${IDLE_WORDS}`);
    byId('idle').onchange = ({target}) => address.go({idle: target.checked ? '1' : ''});
    byId('search').oninput = ({target}) => {
        address.go({search: target.value}, 'typing');
        scrollTo(0, 0);
    };
}
