// Parses made-up HTTP requests on an event loop and files them in a table with three indexes.
#include "tools.h"
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/ostream.hpp>
#include <boost/beast/http.hpp>
#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/key.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>
#include <boost/signals2.hpp>

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace mi = boost::multi_index;
using Request = http::request<http::string_body>;

struct Entry {
    std::string target;
    std::size_t bytes;
};
using Table = mi::multi_index_container<
    Entry, mi::indexed_by<mi::sequenced<>, mi::hashed_unique<mi::key<&Entry::target>>,
                          mi::ranked_non_unique<mi::key<&Entry::bytes>>>>;

static std::string invent(Dice &dice)
{
    Request request(dice.below(3) ? http::verb::post : http::verb::put, "/" + dice.word(), 11);
    for (int n = dice.size(30); n--;)
        request.set("x-" + dice.word(), dice.word());
    for (int n = dice.size(500); n--;)
        request.body() += dice.word();
    dice.below(4) ? request.prepare_payload() : request.chunked(true);
    return (std::ostringstream() << request).str();
}

std::string requests(Dice &dice)
{
    Table table;
    std::ostringstream replies;
    boost::signals2::signal<void(const Request &)> arrived;
    arrived.connect([&](const Request &request) {
        table.push_back({std::string(request.target()), request.body().size()});
        if (table.size() > 20)
            table.pop_front();
    });
    arrived.connect([&](const Request &request) {
        http::response<http::dynamic_body> reply(http::status::ok, request.version());
        boost::beast::ostream(reply.body())
            << table.get<2>().lower_bound_rank(request.body().size());
        reply.prepare_payload();
        replies << reply;
    });

    asio::io_context loop;
    const auto strand = asio::make_strand(loop);
    for (int n = dice.size(300); n--;) {
        asio::post(strand, [&, text = invent(dice)] {
            http::request_parser<http::string_body> parser;
            boost::beast::error_code error;
            parser.eager(true);
            parser.put(asio::buffer(text), error);
            if (!error)
                arrived(parser.get());
        });
    }
    loop.run();
    return replies.str();
}
