// data.js - what data.c wrote, as functions and trees.

const data = JSON.parse(byId('data').textContent);
const total = Number(data.profile.total);
const baseTotal = data.base ? Number(data.base.total) : 0;
const isComparing = total > 0 && baseTotal > 0;
const isHeap = data.kind === 'memprof';
const isCounted = data.kind === 'instrumentation';
const hasProbes = data.profile.traits.includes('probes');
const hasTree = data.profile.has_tree;

const functions = data.names.map(([md5, whole, scope, own, hint, mangled], id) => {
    const self = Number(data.self[id]);
    const baseSelf = isComparing ? Number(data.base_self[id]) : 0;
    return {
        id,
        key: md5.slice(2),  // unlike the id, it is the same in the page of a later profile
        label: visible(whole || scope + own),
        brief: visible(scope + own),
        scope: visible(scope),
        own: visible(own),
        hint: visible(hint),
        mangled: visible(mangled),
        self,
        baseSelf,
        inclusive: Number(data.inclusive[id]),
        change: isComparing ? self / total - baseSelf / baseTotal : 0,
        list: '',  // of the diff's, the one that has it
        matches: true,
    };
});

const functionAt = reference => functions[reference - 1];

// Splits a flat array into records of that many numbers.
function* recordsOf(numbers, width, start = 0) {
    for (let i = start; i < numbers.length; i += width) yield numbers.slice(i, i + width);
}

for (const [list, listed] of Object.entries(data.changes ?? {}))
    for (const reference of listed.functions) functionAt(reference).list = list;

for (const file of data.files) {
    const path = visible(file[0]);
    for (const [reference, firstLine] of recordsOf(file, 2, 1))
        Object.assign(functionAt(reference), {path, firstLine});
}

for (const callers of data.callers ?? []) functionAt(callers[0]).callers = callers;

// Why a function has no count; or "" if it has one, or is only in the base.
function idleness(f) {
    const presence = data.presence[f.id];
    if (f.inclusive || !presence) return '';
    if (!isCounted) return isHeap ? 'no allocations' : 'no samples';
    return ['', 'no counters', 'never ran', 'marked hot or warm'][presence];
}

function meanLifetime(f) {
    return Number(data.lifetimes[f.id]) / Number(data.allocations[f.id]) || 0;
}

// Branch 0 is the root, and the others go by falling total.
class Tree {
    static FIELDS = ['parent', 'callee', 'inlined', 'number', 'detail', 'line', 'self', 'total'];

    constructor(numbers) {
        const width = Tree.FIELDS.length;
        this.length = numbers.length / width + 1;
        Tree.FIELDS.forEach((field, column) => {
            const values = this[field] = new (column < 3 ? Uint32Array : Float64Array)(this.length);
            for (let i = 1; i < this.length; i++) values[i] = numbers[(i - 1) * width + column];
        });
        this.firstChild = new Uint32Array(this.length);
        this.nextSibling = new Uint32Array(this.length);
        for (let i = this.length - 1; i > 0; i--) {
            this.nextSibling[i] = this.firstChild[this.parent[i]];
            this.firstChild[this.parent[i]] = i;
        }
    }

    // With outermostOnly, a recursion counts once.
    branchesOf(f, outermostOnly) {
        const found = [];
        const isWithin = new Uint8Array(this.length);
        for (let i = 1; i < this.length; i++) {
            const isIt = this.callee[i] === f.id;
            if (isIt && !(outermostOnly && isWithin[this.parent[i]])) found.push(i);
            isWithin[i] = isIt || isWithin[this.parent[i]];
        }
        return found;
    }

    // Notes for each branch whether it, or any below it, matches the search.
    findMatches() {
        const holds = this.holdsMatch = new Uint8Array(this.length);
        for (let i = this.length - 1; i > 0; i--)
            if (holds[i] ||= functions[this.callee[i]].matches) holds[this.parent[i]] = 1;
    }

    // The outermost first.
    pathTo(branch) {
        const path = [];
        for (; branch; branch = this.parent[branch]) path.push(branch);
        return path.reverse();
    }

    // Where its parent calls the branch.
    siteOf(branch) {
        const f = functions[this.callee[this.parent[branch]]];
        return {
            f,
            number: this.number[branch],
            detail: this.detail[branch],
            line: this.line[branch]
        };
    }
}

const trees = [data.tree, ...(isComparing ? [data.base_tree] : [])].map(t => new Tree(t.branches));

// A site is {f, number, detail, line}, where line is -1 if the source is not known. These have a
// target and a count too, but a line's own count has no target.
const LINE_WIDTH = 5;
const lineOf = (f, [number, detail, line, target, count]) =>
    ({f, number, detail, line, target: functionAt(target), count});

// Null if they are left out.
function linesOf(f) {
    const numbers = data.lines[f.id] ?? (f.inclusive ? null : []);
    return numbers && Array.from(recordsOf(numbers, LINE_WIDTH), record => lineOf(f, record));
}

// The calls to a function that lines recorded.
function callsTo(f) {
    const calls = [];
    data.lines.forEach((numbers, id) => {
        for (let i = 0; i < numbers.length; i += LINE_WIDTH)
            if (numbers[i + 3] === f.id + 1)
                calls.push(lineOf(functions[id], numbers.slice(i, i + LINE_WIDTH)));
    });
    return calls;
}
