// frames.js - what the flame graph draws, worked out only as far as it is visible.
//
// A frame has a label, totals for the profile and its base, a parent, and a way to find its
// children. With a tree it is a function, over all its call sites in one caller. Without, it is a
// file, namespace or class, and at last a function.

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
        label: f.brief,
        branches,
        totals:
            branches.map((list, side) => list.reduce((sum, i) => sum + trees[side].total[i], 0)),
        isInlined: branches[0].every(i => trees[0].inlined[i]),
        findChildren: calleesOf,
    };
}

function calleesOf(frame) {
    const groups = new Map();
    trees.forEach((tree, side) => {
        for (const branch of frame.branches[side]) {
            for (let i = tree.firstChild[branch]; i; i = tree.nextSibling[i]) {
                if (!groups.has(tree.function [i]))
                    groups.set(tree.function [i], trees.map(() => []));
                groups.get(tree.function [i])[side].push(i);
            }
        }
    });
    return Array.from(groups, ([id, branches]) => callFrame(frame, functions[id], branches));
}

// Rust's "<a::T as b::Trait>::f" goes with its type.
function scopesOf(f) {
    if (f.scopes) return f.scopes;
    const name = f.brief.replace(/^[^;<]*;(?=.*::)/, '')
                     .replace(/^<(?:&(?:mut )?)?([\w:]+)(?: as [^<>]*)?>/, '$1');
    return f.scopes = name.match(/(?:<[^<>]*>|\([^()]*\)|[^:;]|(?<!:):(?!:))+/g) ?? [name];
}

function scopeFrame(parent, label, members, depth) {
    const isFunction = members.length === 1 && scopesOf(members[0]).length <= depth;
    const columns = isComparing ? [data.self, data.base_self] : [data.self];
    return {
        parent,
        f: isFunction ? members[0] : null,
        label,
        members,
        depth,
        totals: columns.map(column => members.reduce((sum, f) => sum + Number(column[f.id]), 0)),
        findChildren: isFunction ? () => [] : membersOf,
    };
}

// Overloads and instances of a template end up side by side, under their whole names.
function membersOf(frame) {
    const groups = new Map();
    for (const f of frame.members) {
        const key = scopesOf(f)[frame.depth] ?? f;
        if (!groups.has(key)) groups.set(key, []);
        groups.get(key).push(f);
    }
    return Array.from(
        groups, ([key, members]) => scopeFrame(frame, key.label ?? key, members, frame.depth + 1));
}

function foldedFrame(parent, frames) {
    return {
        parent,
        label: `${withCommas(frames.length)} more`,
        isFolded: true,
        totals: trees.map((_, side) => frames.reduce((sum, frame) => sum + frame.totals[side], 0)),
        children: frames,
    };
}

function holdsMatch(frame) {
    if (frame.isFolded) return frame.children.some(holdsMatch);
    return hasTree ? frame.branches[0].some(i => trees[0].holdsMatch[i]) :
                     frame.members.some(f => f.matches && f.share);
}

const rootFrame = {
    label: 'all',
    totals: [total, baseTotal],
    branches: trees.map(() => [0]),
    members: functions,
    depth: 0,
    findChildren: hasTree ? calleesOf : membersOf,
};

// A function with what it called, over all of its contexts; without a tree, the scope that has it.
function frameOfFunction(f) {
    if (hasTree) return callFrame(rootFrame, f, trees.map(tree => tree.branchesOf(f.id, true)));
    let frame = rootFrame;
    for (let inner; (inner = childrenOf(frame).find(child => child.members.includes(f)));)
        frame = inner;
    return frame.parent ?? frame;
}

function frameOfBranch(branch) {
    return trees[0].pathTo(branch).reduce(
        (frame, i) => childrenOf(frame).find(child => child.f.id === trees[0].function [i]),
        rootFrame);
}
