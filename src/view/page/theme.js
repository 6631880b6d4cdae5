// theme.js - light or dark: as last chosen with the button #theme, or else as the system has it.
//
// It goes in the page's head, so that the first paint has the right colours. The choice is stored
// for later visits, and in the history entry for a reload.
{
    const KEY = 'profkit-theme';
    const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
    let choice = history.state?.theme;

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
            history.replaceState({...history.state, theme: choice}, '');
            apply();
        };
    };

    apply();
    systemIsDark.onchange = apply;
    // Chromium can lose the storage of a local file that reads it while it is still loading.
    addEventListener('load', () => {
        withStorage(storage => choice = storage.getItem(KEY) ?? choice);
        apply();
    });
}
