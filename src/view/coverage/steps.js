// steps.js - the keys and buttons that step through what is uncovered, and the page's tabs.
{
    // The first of some uncovered lines in a row, or a line that ran but has something marked.
    function findStops() {
        const stops = [];
        let isInRun = false;
        for (const row of document.querySelectorAll('section > .source > tbody > tr')) {
            const notes =
                row.nextElementSibling?.className === 'notes' ? row.nextElementSibling : null;
            if (row.className === 'ran' &&
                (row.querySelector('mark') ||
                 notes?.querySelector(
                     ':scope > td > p > mark, :scope > td > details > summary > mark')))
                row.classList.add('part');
            if (!row.previousElementSibling || row.className === 'gap') isInRun = false;
            // On the page of what was lost, the lines around are only there to be read.
            const isWanted = 'chosen' in row.dataset || !row.parentNode.hasChosen;
            if (isWanted &&
                (row.classList.contains('part') || (row.className === 'not' && !isInRun)))
                stops.push(row);
            if (row.className && row.className !== 'notes')
                isInRun = isWanted && row.className === 'not';
        }
        return stops;
    }

    function start() {
        for (const tab of document.querySelectorAll('nav a'))
            if (tab.pathname === location.pathname) tab.ariaCurrent = 'page';
        for (const row of document.querySelectorAll('[data-chosen]'))
            row.parentNode.hasChosen = true;
        const stops = findStops();
        const status = element('span', {className: 'faint', id: 'stops', role: 'status'},
                               `${withCommas(stops.length)} uncovered`);
        let current = null;

        function step(direction) {
            const from = current ?? document.querySelector('tr:target');
            const side =
                direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
            const ordered = direction > 0 ? stops : [...stops].reverse();
            const next =
                ordered.find(stop => from?.compareDocumentPosition(stop) & side) ?? ordered[0];
            if (!next) return;
            current?.removeAttribute('aria-current');
            (current = next).ariaCurrent = 'true';
            if (next.id && byId(next.id) === next)
                history.replaceState(history.state, '', `#${next.id}`);
            next.scrollIntoView({block: 'center'});
            status.textContent =
                `${withCommas(stops.indexOf(next) + 1)} of ${withCommas(stops.length)} uncovered`;
        }

        const button = (text, key, direction) =>
            element('button', {className: 'optional', onclick: () => step(direction)}, `${text} `,
                    element('kbd', {}, key));
        if (stops.length)
            byId('theme').before(status, button('Previous', 'p', -1), button('Next', 'n', 1));
        addEventListener('hashchange', () => {
            current?.removeAttribute('aria-current');
            current = null;
        });
        addEventListener('keydown', event => {
            const action = {
                n: () => step(1),
                p: () => step(-1),
                u: () => document.querySelector('nav a')?.click(),
                '/': byId('filter') && (() => byId('filter').focus()),
            }[event.key];
            if (!action || event.ctrlKey || event.metaKey || event.altKey ||
                event.target.matches('input'))
                return;
            event.preventDefault();
            action();
        });
    }

    addEventListener('DOMContentLoaded', start);
}
