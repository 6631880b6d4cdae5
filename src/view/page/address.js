// address.js - a page's state, kept in its address, so that Back, reload and links all work.
//
// The state is an object of strings, in which an empty one is left out. Controls change the state,
// and the page is drawn from the state alone.

class Address {
    // Browsers refuse a page that rewrites its address as fast as a held key repeats.
    static MIN_MILLISECONDS = 100;

    // show() is given the set of the keys that have changed.
    constructor(keys, show) {
        this.state = Object.fromEntries(keys.map(key => [key, null]));
        this.show = show;
        addEventListener('popstate', () => this.read());
    }

    // Shows what the address says. Call it once at the start.
    read() {
        this.gesture = null;
        this.isBehind = false;
        const given = new URLSearchParams(location.hash.slice(1));
        const keys = Object.keys(this.state);
        this.show(this.take(Object.fromEntries(keys.map(key => [key, given.get(key) ?? '']))));
    }

    // The steps of one gesture, such as the letters of a search, make one entry in the history.
    go(changes, gesture = null) {
        const continues = gesture && gesture === this.gesture;
        if (!continues) this.catchUp();
        const changed = this.take(changes);
        if (!changed.size) return;
        this.gesture = gesture;
        if (continues) {
            if (!this.isBehind) setTimeout(() => this.catchUp(), Address.MIN_MILLISECONDS);
            this.isBehind = true;
        } else {
            history.pushState(history.state, '', this.text());
        }
        this.show(changed);
    }

    take(changes) {
        const changed = Object.keys(changes).filter(key => changes[key] !== this.state[key]);
        Object.assign(this.state, changes);
        return new Set(changed);
    }

    catchUp() {
        if (this.isBehind) history.replaceState(history.state, '', this.text());
        this.isBehind = false;
    }

    text() {
        return `#${new URLSearchParams(Object.entries(this.state).filter(([, value]) => value))}`;
    }
}
