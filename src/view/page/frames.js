// frames.js - what the flame graph draws, worked out only as far as it is visible.
//
// A frame has a label, totals for the profile and its base, a parent, and a way to find its
// children. With a tree it is a function, over all its call sites in one caller. Without, it is a
// file, namespace or class, and at last a function. Its step tells it from its siblings, and the
// steps from the root name it in the address.

const STEP_LENGTH = 8;

function hashOf(text) {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) >>> 0;
    return hash;
}

function childrenOf(frame) {
    return frame.children ??= frame.findChildren(frame)
                                  .filter(child => child.totals[0] > 0)
                                  .sort((a, b) => b.totals[0] - a.totals[0]);
}

// branches has a list for each tree.
function callFrame(parent, f, branches) {
    return {
        parent,
        f,
        step: f.key.slice(0, STEP_LENGTH),
        label: f.brief,
        branches,
        totals:
            branches.map((list, side) => list.reduce((sum, i) => sum + trees[side].total[i], 0)),
        isInlined: branches[0].length > 0 && branches[0].every(i => trees[0].inlined[i]),
        findChildren: calleesOf,
    };
}

function calleesOf(frame) {
    const groups = new Map();
    trees.forEach((tree, side) => {
        for (const branch of frame.branches[side]) {
            for (let i = tree.firstChild[branch]; i; i = tree.nextSibling[i]) {
                if (!groups.has(tree.callee[i])) groups.set(tree.callee[i], trees.map(() => []));
                groups.get(tree.callee[i])[side].push(i);
            }
        }
    });
    return Array.from(groups, ([id, branches]) => callFrame(frame, functions[id], branches));
}

// A static function in a namespace goes with that, and not with its file.
function scopesOf(f) {
    if (f.scopes) return f.scopes;
    const name = f.brief.replace(/^[^;<]*;(?=.*::)/, '');
    return f.scopes = name.match(/(?:<[^<>]*>|\([^()]*\)|[^:;]|(?<!:):(?!:))+/g) ?? [name];
}

// name is that of a scope, or else the function itself.
function scopeFrame(parent, name, members, depth) {
    const f = members.length === 1 && scopesOf(members[0]).length <= depth ? members[0] : null;
    const sum = countOf => members.reduce((all, member) => all + countOf(member), 0);
    return {
        parent,
        f,
        step: f ? f.key.slice(0, STEP_LENGTH) : hashOf(name).toString(16),
        label: f ? f.own : name,
        members,
        depth,
        totals: [sum(member => member.self), sum(member => member.baseSelf)],
        findChildren: f ? () => [] : membersOf,
    };
}

// Overloads and instances of a template end up side by side, below their common name.
function membersOf(frame) {
    const groups = new Map();
    for (const f of frame.members) {
        const name = scopesOf(f)[frame.depth] ?? f;
        if (!groups.has(name)) groups.set(name, []);
        groups.get(name).push(f);
    }
    return Array.from(groups,
                      ([name, members]) => scopeFrame(frame, name, members, frame.depth + 1));
}

// It stands for the parent's children from start up to end.
function foldedFrame(parent, start, end) {
    const frames = childrenOf(parent).slice(start, end);
    return {
        parent,
        step: `${start}-${end}`,
        label: `${withCommas(frames.length)} more`,
        isFolded: true,
        totals: trees.map((_, side) => frames.reduce((sum, frame) => sum + frame.totals[side], 0)),
        children: frames,
    };
}

function holdsMatch(frame) {
    if (frame.isFolded) return frame.children.some(holdsMatch);
    return hasTree ? frame.branches[0].some(i => trees[0].holdsMatch[i]) :
                     frame.members.some(f => f.matches && f.self);
}

const rootFrame = {
    label: 'all',
    totals: [total, baseTotal],
    branches: trees.map(() => [0]),
    members: functions.filter(f => f.self || f.baseSelf),
    depth: 0,
    findChildren: hasTree ? calleesOf : membersOf,
};

// A function with what it called, over all of its contexts, of which the page may lack the coldest.
function mergedFrame(f) {
    const frame = callFrame(rootFrame, f, trees.map(tree => tree.branchesOf(f, true)));
    frame.step = `*${f.key}`;
    frame.totals[0] = f.inclusive;
    return frame;
}

// The frame to zoom into, so that a function that has a count takes at least that share of the
// view.
function frameShowing(f, minShare) {
    if (hasTree) return mergedFrame(f);
    let frame = rootFrame;
    while (frame.f !== f) frame = childrenOf(frame).find(child => child.members.includes(f));
    return f.self >= frame.parent.totals[0] * minShare ? frame.parent : frame;
}

function frameOfBranch(branch) {
    return trees[0].pathTo(branch).reduce(
        (frame, i) => childrenOf(frame).find(child => child.f.id === trees[0].callee[i]),
        rootFrame);
}

function addressOf(frame) {
    const steps = [];
    for (; frame.parent; frame = frame.parent) steps.push(frame.step);
    return steps.reverse().join('.');
}

function childAt(frame, step) {
    const range = step.match(/^(\d+)-(\d+)$/);
    if (range) return foldedFrame(frame, Number(range[1]), Number(range[2]));
    const f = hasTree && step[0] === '*' && functions.find(({key}) => key === step.slice(1));
    return f ? mergedFrame(f) : childrenOf(frame).find(child => child.step === step);
}

// An address from the page of another profile leads as far as it can.
function frameAt(address) {
    let frame = rootFrame;
    for (const step of address.split('.')) {
        const child = childAt(frame, step);
        if (!child?.totals[0]) break;
        frame = child;
    }
    return frame;
}
