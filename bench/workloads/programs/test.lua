-- usage: lua test.lua ROUNDS. A graph, a tree, a matrix and a count of words.
local Tree = {}
Tree.__index = Tree
local function leaf(key) return setmetatable({key = key}, Tree) end
function Tree:add(key)
    local side = key < self.key and "left" or "right"
    if self[side] then self[side]:add(key) else self[side] = leaf(key) end
end
local function height(tree) return tree and 1 + math.max(height(tree.left), height(tree.right)) or 0 end

local N, sum = 15000, 0
for _ = 1, tonumber(arg[1]) do
    local tree, edges, words, counts, ranked = leaf(50000), {}, {}, {}, {}
    for i = 1, N do
        tree:add(i * i * 7919 % 100003)
        edges[i] = {i * 13 % N + 1, i * 29 % N + 1, (i + 7) % N + 1}
        words[i] = "w" .. i * i % 5003
    end
    local depth, queue = {0}, {1}
    for _, from in ipairs(queue) do
        for _, to in ipairs(edges[from]) do
            if not depth[to] then
                depth[to] = depth[from] + 1
                table.insert(queue, to)
            end
        end
    end
    for word in table.concat(words, ","):gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
    for word in pairs(counts) do ranked[#ranked + 1] = tonumber(word:sub(2)) end
    table.sort(ranked, function(a, b) return a > b end)
    local row, trace = {}, 0.0
    for i = 1, 400 do row[i] = i / 7 end
    for i = 1, 400 do
        for j = 1, 400 do trace = trace + row[i] * row[j] end
    end
    sum = sum + height(tree) + #queue + ranked[1] + math.floor(trace)
end
print(sum)
