// main.js - the keys that work everywhere, and the start.

function onKey(event) {
    if (event.key === '/' && event.target !== byId('search')) {
        event.preventDefault();
        byId('search').focus();
        byId('search').select();
    } else if (event.key === 'Escape' && byId('detail').contains(event.target)) {
        const rows = byId('functions').tBodies[0];
        (rows.querySelector('[aria-current]') ?? rows.rows[0])?.focus();
    }
}

showSummary();
if (data.base) showComparison();
if (total) {
    setUpTable();
    setUpFlame();
    choose(matching[0], false);
    document.addEventListener('keydown', onKey);
} else {
    document.querySelectorAll('.needs-counts, #search').forEach(part => part.hidden = true);
}
