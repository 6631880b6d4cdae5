// tree.js - turns an index's table of files into a tree of folders that sorts and filters.
//
// The table is the data, so the page works without scripts too. Only open folders are drawn, and
// only so many rows at once, so a large index opens as fast as a small one.
{
    const NROWS = 300;
    const NROWS_AT_FIRST = 150;
    document.documentElement.classList.add('scripted');

    const newNode = (name, path) => ({name, path, tallies: [], children: null});
    const missedOf = ([covered, total]) => total - covered;

    function readFile(row) {
        const link = row.cells[0].firstChild;
        const path = link.textContent;
        const file = newNode(path.slice(path.lastIndexOf('/', path.length - 2) + 1), path);
        file.href = link.getAttribute('href');
        for (let cell = row.cells[2]; cell; cell = cell.nextElementSibling?.nextElementSibling)
            file.tallies.push(cell.textContent.split('/').map(Number));
        file.tallies = file.tallies.map(([covered, total = 0]) => [covered, total]);
        return file;
    }

    // A folder's figures are those of the files that the filter keeps.
    function makeTree(files) {
        const root = Object.assign(newNode('', ''), {children: []});
        const folders = new Map([['', root]]);
        const folderOf = path => {
            const start =
                path.slice(0, path.length < 2 ? 0 : path.lastIndexOf('/', path.length - 2) + 1);
            if (!folders.has(start)) {
                const parent = folderOf(start);
                const folder = Object.assign(newNode(start.slice(parent.path.length), start),
                                             {children: [], parent});
                folders.set(start, folder);
                parent.children.push(folder);
            }
            return folders.get(start);
        };
        for (const file of files) {
            let folder = folderOf(file.path);
            for (folder.children.push(file); folder; folder = folder.parent)
                folder.tallies = file.tallies.map(
                    (tally, i) => tally.map((count, j) => count + (folder.tallies[i]?.[j] ?? 0)));
        }
        return root;
    }

    // A folder that holds only another shares its row.
    function joined(node) {
        let name = node.name;
        while (node.children?.length === 1 && node.children[0].children)
            name += (node = node.children[0]).name;
        return {node, name};
    }

    // As many levels start open as fill a few screens.
    function countOpenLevels(root) {
        let nlevels = -1;
        for (let level = root.children, nrows = level.length;
             level.length && nrows <= NROWS_AT_FIRST; nlevels++) {
            level = level.flatMap(node => joined(node).node.children ?? []);
            nrows += level.length;
        }
        return nlevels;
    }

    function start(table) {
        const files = Array.from(table.tBodies[0].rows, readFile);
        const titles = Array.from(table.tHead.rows[0].cells, cell => cell.textContent);
        const [high, low] = [table.dataset.high, table.dataset.low].map(Number);
        const columns = [{title: 'File', key: node => node.name}];
        for (let i = 0; 2 * i + 1 < titles.length; i++) {
            const share = ({tallies}) => tallies[i][1] ? tallies[i][0] / tallies[i][1] : 2;
            columns.push({title: titles[2 * i + 1], key: share},
                         {title: 'Missed', key: node => missedOf(node.tallies[i]), isCount: true});
        }
        const state =
            {filter: '', column: 0, isDescending: false, toggled: [], ...history.state?.tree};
        const toggled = new Set(state.toggled);

        function cellsOf([covered, total]) {
            const missed =
                element('td', {className: 'faint optional', title: `of ${withCommas(total)}`},
                        total ? withCommas(total - covered) : '');
            if (!total) return [element('td', {className: 'faint'}, '-'), missed];
            const share = covered / total * 100;
            const text = `${Math.min(share, covered < total ? 99.99 : 100).toFixed(2)}%`;
            const cell = barCell(text, share / 100);
            cell.classList.add(share >= high ? 'good' : share >= low ? 'fair' : 'poor');
            return [cell, missed];
        }

        function rowOf({node, name, depth, isOpen}) {
            const label =
                element(node.children ? 'button' : 'a', {className: 'name'}, visible(name));
            if (node.href) label.href = node.href;
            if (node.children) {
                label.setAttribute('aria-expanded', isOpen);
                label.onclick = () => {
                    toggled.delete(node.path) || toggled.add(node.path);
                    draw(tree.tBodies[0].rows.length, node.path);
                };
            }
            const cell =
                element('td', {className: 'wide clipped', title: visible(node.path)}, label);
            cell.style.setProperty('--depth', depth);
            const row = element('tr', {}, cell, ...node.tallies.flatMap(cellsOf));
            row.dataset.path = node.path;
            return row;
        }

        function listRows(folder, depth, nlevels, rows) {
            const {key} = columns[state.column];
            const sign = state.isDescending ? -1 : 1;
            const order = (a, b) => (!state.column && !a.children - !b.children) ||
                sign * ((key(a) > key(b)) - (key(a) < key(b)));
            for (const child of folder.children.sort(order)) {
                const {node, name} = joined(child);
                const isOpen = !!node.children && (depth < nlevels) !== toggled.has(node.path);
                rows.push({node, name, depth, isOpen});
                if (isOpen) listRows(node, depth + 1, nlevels, rows);
            }
            return rows;
        }

        function draw(nrows = NROWS, focusedPath) {
            const words = state.filter.toLowerCase().split(/\s+/);
            const kept =
                files.filter(file => words.every(word => file.path.toLowerCase().includes(word)));
            const root = makeTree(kept);
            const rows = listRows(root, 0, state.filter ? Infinity : countOpenLevels(root), []);
            const body = element('tbody');
            const more = fillInSteps(body, rows, Math.max(nrows, NROWS), rowOf);
            tree.tBodies[0].replaceWith(body);
            footer.replaceChildren(kept.length ? more : remark('No file matches.'));
            count.textContent = plural(kept.length, 'file');
            headings.forEach((heading, i) => heading.ariaSort = i !== state.column ? null :
                                 state.isDescending                                ? 'descending' :
                                                                                     'ascending');
            Array.from(body.rows)
                .find(row => row.dataset.path === focusedPath)
                ?.querySelector('button')
                ?.focus();
            history.replaceState({...history.state, tree: {...state, toggled: [...toggled]}}, '');
        }

        const headings = columns.map((column, i) => {
            const onclick = () => {
                state.isDescending = i === state.column ? !state.isDescending : !!column.isCount;
                state.column = i;
                draw();
            };
            return element('th', {className: !i      ? 'wide' :
                                      column.isCount ? 'optional' :
                                                       ''},
                           element('button', {onclick}, column.title));
        });
        const filter = element('input', {
            type: 'search',
            id: 'filter',
            value: state.filter,
            placeholder: 'Filter files (/)',
            ariaLabel: 'Filter files',
            oninput: () => {
                state.filter = filter.value;
                toggled.clear();
                draw();
            },
        });
        const count = element('span', {className: 'faint'});
        const tree =
            element('table', {className: 'tree'},
                    element('thead', {}, element('tr', {}, ...headings)), element('tbody'));
        const footer = element('div');
        table.replaceWith(element('div', {className: 'title-row'}, filter, count), tree, footer);
        draw();
    }

    addEventListener('DOMContentLoaded',
                     () => document.querySelectorAll('table.index').forEach(start));
}
