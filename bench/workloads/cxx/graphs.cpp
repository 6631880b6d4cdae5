// Classic algorithms on random graphs, in two representations.
#include "tools.h"
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/betweenness_centrality.hpp>
#include <boost/graph/boyer_myrvold_planar_test.hpp>
#include <boost/graph/dijkstra_shortest_paths.hpp>
#include <boost/graph/kruskal_min_spanning_tree.hpp>
#include <boost/graph/max_cardinality_matching.hpp>

template <class Edges> static std::string study(Dice &dice)
{
    using namespace boost;
    using Graph =
        adjacency_list<Edges, vecS, undirectedS, no_property, property<edge_weight_t, int>>;
    const int order = 2 + dice.size(150);
    Graph graph(order);
    for (int n = order + dice.size(4 * order); n--;) {
        const int from = dice.below(order), to = (from + dice.size(order - 1)) % order;
        add_edge(from, to, dice.size(100), graph);
    }
    std::vector<int> distance(order);
    std::vector<double> centrality(order);
    std::vector<std::size_t> mate(order);
    std::vector<typename Graph::edge_descriptor> tree;
    dijkstra_shortest_paths(graph, 0, distance_map(distance.data()));
    brandes_betweenness_centrality(graph, centrality.data());
    edmonds_maximum_cardinality_matching(graph, mate.data());
    kruskal_minimum_spanning_tree(graph, std::back_inserter(tree));
    return std::to_string(distance.back() + centrality[0] + mate[0] + tree.size() +
                          boyer_myrvold_planarity_test(graph));
}

std::string graphs(Dice &dice)
{
    return dice.below(2) ? study<boost::vecS>(dice) : study<boost::setS>(dice);
}
