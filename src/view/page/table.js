// table.js - the table of functions, and the search.

const NROWS_AT_ONCE = 100;

const textCell = text => element('td', {}, text);
const countColumn = (title, values, format) => ({
    title,
    isOptional: true,
    key: f => Number(values[f.id]),
    cell: f => textCell(format(values[f.id]))
});
const shareColumn = (title, key) => {
    const largest = functions.reduce((most, f) => Math.max(most, key(f)), 0);
    return {title, key, cell: f => barCell(percent(key(f)), key(f) / largest)};
};

function nameCell(f) {
    const badges = statusOf(f) ? [element('span', {className: 'badge'}, statusOf(f))] : [];
    return element(
        'td', {className: 'wide tail', title: f.label},
        element('bdi', {dir: 'ltr'}, element('span', {className: 'name'}, f.brief), ...badges));
}

const unitTitle = data.profile.unit[0].toUpperCase() + data.profile.unit.slice(1);
const columns = [
    {title: 'Function', isName: true, key: f => f.brief, cell: nameCell},
    countColumn(unitTitle, data.self, amount),
    shareColumn(hasTree ? 'Self' : 'Share', f => f.share),
    hasTree && {...shareColumn('Inclusive', f => f.inclusiveShare), isOptional: isComparing},
    data.entries && countColumn('Calls', data.entries, withCommas),
    isHeap && countColumn('Allocations', data.allocations, withCommas),
    isHeap && {
        title: 'Lifetime',
        isOptional: true,
        key: meanLifetime,
        cell: f => textCell(Number(data.allocations[f.id]) ? duration(meanLifetime(f)) : '\u2013'),
    },
    isComparing && {title: 'Change', key: f => f.change, cell: f => textCell(signed(f.change))},
].filter(Boolean);

const listed = functions.filter(f => f.inclusiveShare || f.baseShare);
let matching = listed;
let sorting = {column: columns[2], isRising: false};

const isSearching = () => byId('search').value.trim() !== '';

function addRows() {
    const body = byId('functions').tBodies[0];
    for (const f of matching.slice(body.rows.length, body.rows.length + NROWS_AT_ONCE)) {
        const cells = columns.map(column => column.cell(f));
        cells.forEach((cell, i) =>
                          cell.classList.toggle('optional', columns[i].isOptional === true));
        body.append(element('tr', {f, tabIndex: body.rows.length ? -1 : 0}, ...cells));
    }
    byId('more').hidden = body.rows.length === matching.length;
    markChosenRow();
}

function markChosenRow() {
    for (const row of byId('functions').tBodies[0].rows)
        row.ariaCurrent = row.f === chosen ? 'true' : null;
}

function fillTable() {
    matching = listed.filter(f => f.matches);
    const share = matching.reduce((sum, f) => sum + f.share, 0);
    byId('matches').textContent =
        (isSearching() ? `${withCommas(matching.length)} of ${
                             withCommas(listed.length)} match, with ${percent(share)}` :
                         withCommas(listed.length)) +
        (data.left_out ? `; the ${withCommas(data.left_out)} coldest are left out` : '');
    byId('functions').tBodies[0].replaceChildren();
    byId('table-box').scrollTop = 0;
    addRows();
}

function sortBy(column, isRising) {
    sorting = {column, isRising};
    const keys = functions.map(column.key);
    listed.sort((a, b) =>
                    (isRising ? 1 : -1) * ((keys[a.id] > keys[b.id]) - (keys[a.id] < keys[b.id])));
    for (const {heading} of columns)
        heading.ariaSort = heading !== column.heading ? null :
            isRising                                  ? 'ascending' :
                                                        'descending';
    fillTable();
}

// Every word must be in the name, in either form and any case.
function search() {
    const words = byId('search').value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const f of functions) {
        f.searched ??= `${f.label} ${f.brief} ${f.mangled}`.toLowerCase();
        f.matches = words.every(word => f.searched.includes(word));
    }
    if (hasTree) trees[0].findMatches();
    markMatches();
    fillTable();
}

function onTableKey(event) {
    const row = event.target;
    if (event.key === 'ArrowDown' && !row.nextElementSibling) addRows();
    const next = {
        ArrowDown: row.nextElementSibling ?? row,
        ArrowUp: row.previousElementSibling ?? row,
        Home: row.parentNode.firstElementChild,
        End: row.parentNode.lastElementChild,
    }[event.key];
    if (next || event.key === 'Enter') event.preventDefault();
    if (next) {
        makeTabStop(row.parentNode, next);
        next.focus();
        choose(next.f, false);
    } else if (event.key === 'Enter') {
        choose(row.f, true);
    }
}

function setUpTable() {
    for (const column of columns) {
        const onclick = () =>
            sortBy(column, sorting.column === column ? !sorting.isRising : column.isName === true);
        column.heading = element(
            'th',
            {scope: 'col',
             className: column.isName ? 'wide' :
                 column.isOptional    ? 'optional' :
                                        ''},
            element('button', {onclick}, column.title));
    }
    byId('functions').tHead.append(element('tr', {}, ...columns.map(column => column.heading)));
    const [body] = byId('functions').tBodies;
    body.addEventListener('click', ({target}) => choose(target.closest('tr').f, true));
    body.addEventListener('keydown', onTableKey);
    byId('more').onclick = () => {
        const first = body.rows.length;
        addRows();
        makeTabStop(body, body.rows[first]);
        body.rows[first].focus();
    };
    byId('search').oninput = search;
    byId('search').onkeydown = event => {
        if (event.key === 'Enter' && body.rows.length) {
            body.rows[0].focus();
            choose(matching[0], false);
        }
    };
    sortBy(sorting.column, false);
    search();  // a browser may have kept the text over a reload
}
