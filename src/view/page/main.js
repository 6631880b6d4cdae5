// main.js - drawing the page from its address, the keys, and the start.

const hottest = functions.reduce((best, f) => f.self > best.self ? f : best, functions[0]);

function show(changed) {
    const refills = ['search', 'sort', 'idle'].some(key => changed.has(key));
    const previous = chosen;
    chosen = functions.find(f => f.key === address.state.function) ?? hottest;
    if (changed.has('search')) findMatches();
    if (changed.has('sort')) sortTable();
    if (refills) fillTable();
    if (chosen !== previous) showDetail();
    markChosenRow(chosen !== previous);
    if (changed.has('zoom'))
        showZoom();
    else
        markFrames();
}

const address = new Address(['search', 'sort', 'idle', 'function', 'zoom'], show);

// Undoes the nearest thing: the search that is being typed, the zoom, or else the search.
function onEscape() {
    const isTyping = document.activeElement === byId('search') && address.state.search;
    if (zoomed.parent && !isTyping)
        zoomOut();
    else if (address.state.search)
        address.go({search: ''});
    else if (byId('detail').contains(document.activeElement))
        moveInTable('Enter');
    else if (document.activeElement === byId('search'))
        byId('search').blur();
}

// Up and down go to whichever of the graph and the table had the focus last.
let isInTable = false;

function onFocus({target}) {
    if (target.closest('#flame-section')) isInTable = false;
    if (target.closest('#split, #search')) isInTable = true;
}

// Returns what a key does, or null if that is up to the browser.
function actionOf({key, target}) {
    const isTyping = target === byId('search');
    const isVertical = key === 'ArrowUp' || key === 'ArrowDown';
    if (key === 'Escape') return onEscape;
    if (key === '/' && !isTyping) return () => (byId('search').focus(), byId('search').select());
    if (isTyping) return isVertical || key === 'Enter' ? moveInTable : null;
    if ((key === 'Home' || key === 'End') && target.closest('#split')) return moveInTable;
    if (isVertical && isInTable) return moveInTable;
    return key.startsWith('Arrow') ? moveInFlame : null;
}

function onKey(event) {
    const isBrowsers = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
    const action = isBrowsers ? null : actionOf(event);
    if (!action) return;
    event.preventDefault();
    action(event.key);
}

// A link leads to its function or its zoom. After a reload or Back, the browser knows better.
function scrollToPlace() {
    const {zoom, function: key} = address.state;
    if (!(zoom || key) || performance.getEntriesByType('navigation')[0]?.type !== 'navigate')
        return;
    byId('split').scrollIntoView();
    (zoom ? byId('flame').querySelector('[tabindex="0"]') : byId('detail')).scrollIntoView({
        block: 'nearest'
    });
}

showSummary();
if (data.base) showComparison();
if (data.fit) showFit();
if (total) {
    setUpTable();
    setUpFlame();
    address.read();
    scrollToPlace();
    document.addEventListener('keydown', onKey);
    document.addEventListener('focusin', onFocus);
} else {
    document.querySelectorAll('.needs-counts, #search').forEach(part => part.hidden = true);
}
