// theme.js - light or dark: as last chosen with the button #theme, or else as the system has it.
//
// It goes in the page's head, so that the first paint has the right colours.
{
    const KEY = 'profkit-theme';
    const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
    let choice = null;

    // A browser that forbids storage throws, and the choice then lasts only as long as the page.
    const withStorage = use => {
        try {
            use(localStorage);
        } catch {
        }
    };

    const apply = () => {
        const isDark = choice ? choice === 'dark' : systemIsDark.matches;
        document.documentElement.dataset.theme = isDark ? 'dark' : 'light';
        const button = document.getElementById('theme');
        if (!button) return;
        button.textContent = isDark ? 'Light' : 'Dark';
        button.onclick = () => {
            choice = isDark ? 'light' : 'dark';
            withStorage(storage => storage.setItem(KEY, choice));
            apply();
        };
    };

    withStorage(storage => choice = storage.getItem(KEY));
    apply();
    systemIsDark.onchange = apply;
    document.addEventListener('DOMContentLoaded', apply);
}
