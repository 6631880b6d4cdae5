// data.js - what data.c wrote, as functions and trees.
'use strict';

const data = JSON.parse(document.getElementById('data').textContent);
const total = Number(data.profile.total);
const baseTotal = data.base ? Number(data.base.total) : 0;
const isComparing = total > 0 && baseTotal > 0;
const isHeap = data.kind === 'memprof';
const hasTree = data.profile.has_tree;
const LEAST_CHANGE = 0.00005;  // a share that moves by less would print as 0.00%

// Characters that are invisible or reorder text would let one name pass for another.
function visible(text) {
    return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
                        c => `\\u{${c.codePointAt(0).toString(16)}}`);
}

const stale = new Set(data.stale);
const functions = data.names.map(([label, brief, mangled], id) => {
    const share = Number(data.self[id]) / total;
    const baseShare = isComparing ? Number(data.base_self[id]) / baseTotal : 0;
    return {
        id,
        label: visible(label),
        brief: visible(brief || label),
        mangled: visible(mangled),
        share,
        baseShare,
        change: share - baseShare,
        inclusiveShare: Number(data.inclusive[id]) / total,
        isStale: stale.has(id),
        matches: true,
    };
});

// "stale", "new", "gone" or "".
function statusOf(f) {
    if (!isComparing || f.isStale) return f.isStale ? 'stale' : '';
    return !Number(data.base_inclusive[f.id]) === !f.inclusiveShare ? '' :
        f.inclusiveShare                                            ? 'new' :
                                                                      'gone';
}

function meanLifetime(f) {
    return Number(data.lifetimes[f.id]) / Number(data.allocations[f.id]) || 0;
}

// Branch 0 is the root, and the others go by falling total.
class Tree {
    static FIELDS = ['parent', 'function', 'line', 'detail', 'inlined', 'self', 'total'];

    constructor(numbers) {
        const width = Tree.FIELDS.length;
        this.length = numbers.length / width + 1;
        Tree.FIELDS.forEach((field, column) => {
            const values = this[field] = new (column < 5 ? Uint32Array : Float64Array)(this.length);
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
    branchesOf(id, outermostOnly) {
        const found = [];
        const isWithin = new Uint8Array(this.length);
        for (let i = 1; i < this.length; i++) {
            const isIt = this.function [i] === id;
            if (isIt && !(outermostOnly && isWithin[this.parent[i]])) found.push(i);
            isWithin[i] = isIt || isWithin[this.parent[i]];
        }
        return found;
    }

    // Notes for each branch whether it, or any below it, matches the search.
    findMatches() {
        const holds = this.holdsMatch = new Uint8Array(this.length);
        for (let i = this.length - 1; i > 0; i--)
            if (holds[i] ||= functions[this.function [i]].matches) holds[this.parent[i]] = 1;
    }

    // The outermost first.
    pathTo(branch) {
        const path = [];
        for (; branch; branch = this.parent[branch]) path.push(branch);
        return path.reverse();
    }
}

const trees = [data.tree, ...(isComparing ? [data.base_tree] : [])].map(t => new Tree(t.branches));

// Each is {line, detail, target, count}; a line's own count has no target. Null if left out.
function linesOf(f) {
    const numbers = data.lines[f.id];
    const lines = [];
    for (let i = 0; numbers && i < numbers.length; i += 4)
        lines.push({
            line: numbers[i],
            detail: numbers[i + 1],
            target: functions[numbers[i + 2] - 1],
            count: numbers[i + 3],
        });
    return numbers || !(f.inclusiveShare || data.left_out) ? lines : null;
}

// Each is {caller, count}, the largest first.
function callsTo(f) {
    const calls = [];
    data.lines.forEach((numbers, id) => {
        let count = 0;
        for (let i = 0; i < numbers.length; i += 4)
            count += numbers[i + 2] === f.id + 1 ? Number(numbers[i + 3]) : 0;
        if (count) calls.push({caller: functions[id], count});
    });
    return calls.sort((a, b) => b.count - a.count);
}
