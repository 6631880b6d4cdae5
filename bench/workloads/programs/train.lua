-- usage: lua train.lua ROUNDS. Orders: objects, sorting, strings and arithmetic.
local Order = {}
Order.__index = Order
function Order.new(id)
    return setmetatable({id = id, customer = "c" .. id * 7919 % 211, amount = id % 97 * 1.5}, Order)
end
function Order:label() return string.format("%s:%d", self.customer, self.id) end
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local sum = 0
for _ = 1, tonumber(arg[1]) do
    local orders, totals, labels, sieve = {}, {}, {}, {}
    for i = 1, 15000 do orders[#orders + 1] = Order.new(i) end
    for _, o in ipairs(orders) do totals[o.customer] = (totals[o.customer] or 0) + o.amount end
    table.sort(orders, function(a, b)
        if a.amount ~= b.amount then return a.amount < b.amount end
        return a.id < b.id
    end)
    for i, o in ipairs(orders) do labels[i] = o:label() end
    local text = table.concat(labels, " "):gsub("c(%d+):", "%1=")
    for i = 1, #text do sum = (sum * 31 + text:byte(i)) & 0xffffff end
    for i = 2, 100000 do
        if not sieve[i] then
            for j = 2 * i, 100000, i do sieve[j] = true end
        end
    end
    for _, total in pairs(totals) do sum = sum + math.floor(total) end
    sum = sum + fib(25)
end
print(sum)
