// Streams k-NN and classify requests to a kdstore server, from the schema alone.
//
//   make && build/client 127.0.0.1:50051 3 5.1,3.5,1.4,0.2 6.7,3.0,5.2,2.3
#include <grpcpp/grpcpp.h>

#include <iostream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "kdstore/v1/kdstore.grpc.pb.h"

using namespace kdstore::v1;
using Points = std::vector<std::vector<double>>;

// One request per point keeps this short. For speed, put many points in a request and set `dimensions`.
template <class Request, class Reply, class Print>
bool Exchange(std::unique_ptr<grpc::ClientReaderWriter<Request, Reply>> stream, const Points& points, int k,
              Print print) {
  // The server reads no faster than its replies are read, so writing needs a thread of its own.
  std::thread writer([&] {
    for (size_t id = 0; id < points.size(); ++id) {
      Request request;
      request.set_id(std::to_string(id));
      request.set_k(k);
      request.mutable_coordinates()->Add(points[id].begin(), points[id].end());
      if (!stream->Write(request)) break;
    }
    stream->WritesDone();
  });
  bool ok = true;
  for (Reply reply; stream->Read(&reply);) {
    if (reply.header().has_error()) {
      std::cerr << reply.header().error().message() << '\n';
      ok = false;
    } else {
      print(reply);
    }
  }
  writer.join();
  const grpc::Status status = stream->Finish();
  if (!status.ok()) std::cerr << status.error_message() << '\n';
  return ok && status.ok();
}

void PrintHits(const QueryResponse& reply) {
  const Hits& hits = reply.hits();
  for (int hit = 0; hit < hits.rows_size(); ++hit) {
    std::cout << "neighbour " << reply.header().id() << ' ' << hits.rows(hit) << ' ' << hits.distances(hit) << '\n';
  }
}

void PrintVote(const ClassifyResponse& reply) {
  const Votes& votes = reply.votes();
  std::cout << "vote " << reply.header().id() << ' ' << votes.labels(0) << ' ' << votes.probabilities(0) << '\n';
}

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: client HOST:PORT K POINT...\n";
    return 2;
  }
  const int k = std::stoi(argv[2]);
  Points points(argc - 3);
  for (int arg = 3; arg < argc; ++arg) {
    std::istringstream point(argv[arg]);
    for (std::string value; std::getline(point, value, ',');) points[arg - 3].push_back(std::stod(value));
  }

  const auto stub = KdStoreService::NewStub(grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials()));
  grpc::ClientContext querying, classifying;
  std::cout.precision(17);
  const bool ok = Exchange(stub->StreamQuery(&querying), points, k, PrintHits) &&
                  Exchange(stub->StreamClassify(&classifying), points, k, PrintVote);
  return ok ? 0 : 1;
}
