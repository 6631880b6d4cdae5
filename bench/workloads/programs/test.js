// A graph, a tree and a count of words. Duktape sorts with random pivots, so this does not sort.
function Tree(key) {
    this.key = key;
    this.left = this.right = null;
}
Tree.prototype.add = function(key) {
    var side = key < this.key ? 'left' : 'right';
    if (this[side])
        this[side].add(key);
    else
        this[side] = new Tree(key);
};
function height(tree) {
    return tree ? 1 + Math.max(height(tree.left), height(tree.right)) : 0;
}

var tree = new Tree(5000), edges = [], words = [], counts = {};
for (var i = 0; i < 3000; i++) {
    tree.add(i * i * 7919 % 10007);
    edges.push([i * 13 % 3000, (i * 29 + 1) % 3000, (i + 7) % 3000]);
    words.push('w' + (i * i % 503).toString(16));
}
var depth = {0: 0}, queue = [0];
for (i = 0; i < queue.length; i++)
    edges[queue[i]].forEach(function(to) {
        if (!(to in depth)) {
            depth[to] = depth[queue[i]] + 1;
            queue.push(to);
        }
    });
words.join(',').match(/w[0-9a-f]+/g).forEach(function(w) {
    counts[w] = (counts[w] || 0) + 1;
});
var commonest = Object.keys(counts).reduce(function(a, b) {
    return counts[b] > counts[a] ? b : a;
});
height(tree) + queue.length + JSON.stringify(depth).length + commonest.toUpperCase();
