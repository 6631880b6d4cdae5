// Orders: objects, sorting, strings and JSON.
function Order(id) {
    this.id = id;
    this.customer = 'c' + id * 7919 % 211;
    this.amount = id % 97 * 1.5;
}
Order.prototype.label = function() {
    return this.customer + ':' + this.amount;
};
function fib(n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

var orders = [], totals = {}, sum = fib(21);
for (var i = 0; i < 3000; i++) orders.push(new Order(i));
orders.forEach(function(o) {
    totals[o.customer] = (totals[o.customer] || 0) + o.amount;
});
orders.sort(function(a, b) {
    return a.customer < b.customer ? -1 : a.customer > b.customer ? 1 : a.id - b.id;
});
var text = orders
               .map(function(o) {
                   return o.label();
               })
               .join(' ');
for (i = 0; i < text.length; i++) sum = (sum * 31 + text.charCodeAt(i)) & 0xffffff;
sum +=
    text.replace(/c(\d+):/g, '$1=').split(' ').length + JSON.parse(JSON.stringify(orders)).length;
sum + Object.keys(totals).length;
