.PHONY: test-race test-long

# The race detector can only watch data at low addresses.
build/race/libwarphsm.so: RACE = -race
build/race/libwarphsm.so: LINK_AT = -Wl,-Ttext-segment=0x400000

# The race detector, in the packages and in a build of the library that 64 threads use. The tests
# are programs linked from the library's objects, so that nothing compiles twice. The slow ones
# that are skipped work on a single thread, or in other processes.
test-race: test-needs build/race/libwarphsm.so
	go test -race -buildmode=c-shared -ldflags='-buildmode=exe -linkmode=external' $(TESTFLAGS) \
		-skip 'ResultsOfFixedWidth|KillAtAnyMoment|FieldsAgreeWithBig' ./server/... ./gpu ./keystore ./token ./scheduler ./remote
	WARPHSM_TEST_BUILD=$(CURDIR)/build/race go test ./conformance/tokens -run EightProcesses

# The tests of sharing, crashes, damage, locked memory and policy at full size.
test-long: build/libwarphsm.so build/warphsm
	go test ./conformance/tokens -v -timeout 1h -rounds 50 -kills 1000 -flips 5000 -keys 100000 -memlock 8388608
	go test ./server -run KillAtAnyMoment -timeout 1h -kills 100
	go test ./module/model -v -timeout 1h -seeds 200 -plant
