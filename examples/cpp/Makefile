# On Debian: apt-get install g++ make pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc
BUILD ?= build
SCHEMA = ../../proto/kdstore/v1/kdstore.proto
STUBS = $(BUILD)/kdstore/v1/kdstore
CXXFLAGS += -std=c++17 -I$(BUILD) $(shell pkg-config --cflags grpc++ protobuf)

$(BUILD)/client: $(BUILD)/client.o $(STUBS).pb.o $(STUBS).grpc.pb.o
	$(CXX) $^ -o $@ -pthread $(shell pkg-config --libs grpc++ protobuf)

$(BUILD)/client.o: client.cc $(STUBS).pb.cc
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(STUBS).pb.cc $(STUBS).grpc.pb.cc &: $(SCHEMA)
	mkdir -p $(BUILD)
	protoc -I../../proto --cpp_out=$(BUILD) --grpc_out=$(BUILD) \
		--plugin=protoc-gen-grpc="$$(command -v grpc_cpp_plugin)" $(SCHEMA)
