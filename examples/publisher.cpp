// A publisher written from docs/wire-format.md. It makes noise at 30 frames a second.
//
//   g++ publisher.cpp -lzmq -o publisher && ./publisher tcp://127.0.0.1:5555
//   unspeckle live tcp://127.0.0.1:5555

#include <zmq.h>

#include <chrono>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

using std::string, std::to_string;

long long now_ns() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// Enough for a request's integers. Real code would use its JSON library.
long long field(const string& json, const string& name) {
    const auto at = json.find('"' + name + "\":");
    return at == string::npos ? 0 : std::atoll(json.c_str() + at + name.size() + 3);
}

string receive(void* socket) {
    char bytes[1024];
    return string(bytes, std::min<size_t>(zmq_recv(socket, bytes, sizeof bytes, 0), sizeof bytes));
}

int main(int, char** arguments) {
    void* socket = zmq_socket(zmq_ctx_new(), ZMQ_ROUTER);
    if (!arguments[1] || zmq_bind(socket, arguments[1])) return 1;

    const long long run = now_ns() % (1LL << 52) + 1;
    struct Request { long long seen, asked_ns; };
    std::map<string, Request> waiting;
    std::vector<unsigned char> pixels(320 * 240);
    long long number = 0, captured_ns = 0;

    for (;;) {
        if (now_ns() - captured_ns > 33'000'000) {  // your scanner goes here
            for (auto& pixel : pixels) pixel = 100 + std::rand() % 50;
            ++number, captured_ns = now_ns();
        }
        zmq_pollitem_t poll = {socket, 0, ZMQ_POLLIN, 0};
        if (zmq_poll(&poll, 1, 1) > 0) {
            const string peer = receive(socket), request = receive(socket);
            waiting[peer] = {field(request, "run") == run ? field(request, "seen") : 0, now_ns()};
        }
        for (auto next = waiting.begin(); next != waiting.end();) {
            const auto [peer, request] = *next++;
            const bool fresh = number > request.seen;
            if (!fresh && now_ns() - request.asked_ns < 100'000'000) continue;
            string header = "USP\x01{\"run\":" + to_string(run) + ",\"asked_ns\":" + to_string(request.asked_ns) +
                            ",\"sent_ns\":" + to_string(now_ns());
            header += !fresh ? ",\"kind\":\"idle\"}"
                             : ",\"kind\":\"frame\",\"height\":240,\"width\":320,\"channels\":1,\"bits\":8,\"number\":" +
                                   to_string(number) + ",\"published_ns\":" + to_string(captured_ns) +
                                   ",\"facts\":{\"captured_ns\":" + to_string(captured_ns) + ",\"tally\":{\"feed\":" +
                                   to_string(run) + ",\"captured\":" + to_string(number) + "}}}";
            zmq_send(socket, peer.data(), peer.size(), ZMQ_SNDMORE);
            zmq_send(socket, header.data(), header.size(), fresh ? ZMQ_SNDMORE : 0);
            if (fresh) zmq_send(socket, pixels.data(), pixels.size(), 0);
            waiting.erase(peer);
        }
    }
}
