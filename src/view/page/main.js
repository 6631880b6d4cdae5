// main.js - the theme, the keys that work everywhere, and the start.

function setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
    byId('theme').textContent = isDark ? 'Light' : 'Dark';
    byId('theme').onclick = () => setTheme(!isDark);
}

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
const darkScheme = matchMedia('(prefers-color-scheme: dark)');
darkScheme.onchange = () => setTheme(darkScheme.matches);
setTheme(darkScheme.matches);
