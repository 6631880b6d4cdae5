// The same algorithms instantiated over several element types.
#include "workload.h"
#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <queue>
#include <set>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

template <class Make> static uint64_t exercise(Make make)
{
    using T = decltype(make());
    std::vector<T> items;
    std::generate_n(std::back_inserter(items), 48, make);

    std::map<T, int> counts;
    std::priority_queue<T> heap;
    std::deque<T> window;
    for (const T &item : items) {
        counts[item]++;
        heap.push(item);
        window.push_front(item);
        if (window.size() > 20) {
            window.pop_back();
            heap.pop();
        }
    }
    std::list<T> list(window.begin(), window.end());
    list.sort();
    std::nth_element(window.begin(), window.begin() + 5, window.end());
    std::stable_sort(items.begin(), items.begin() + 24);
    std::sort(items.begin() + 24, items.end());
    std::inplace_merge(items.begin(), items.begin() + 24, items.end());
    std::multiset<T> common;
    std::set_intersection(items.begin(), items.end(), list.begin(), list.end(),
                          std::inserter(common, common.end()));
    return counts.size() + common.count(window[5]) + common.count(heap.top());
}

uint64_t containers_round(Random &r)
{
    using Either = std::variant<uint32_t, std::string>;
    std::unordered_map<std::string, std::vector<int>> index;
    for (int i = 0; i < 100; i++)
        index[r.word()].push_back(i);
    uint64_t sum = index.size();
    sum += exercise([&] { return r.below(200); });
    sum += exercise([&] { return r.word(); });
    sum += exercise([&] {
        return std::tuple<uint32_t, double, std::string>{r.below(4), r.below(3), r.word()};
    });
    sum += exercise([&] { return r.below(2) ? Either(r.below(50)) : Either(r.word()); });
    return sum;
}
