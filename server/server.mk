# The conformance tests again, with every token behind warphsm serve.
.PHONY: test-remote
test-remote: test-needs
	go test $(TESTFLAGS) ./conformance -remote

# What make test leaves out of that: tests that reach no token, and slow ones whose calls others make too.
REMOTE_SKIP := Header|Exported|ImportsPoint|LinksNothing|Bench|Random|LongStreams|Guest|TestAChild|Keytool|SunPKCS11|NSS|GnuTLS|OpenSSH|Engine|Crypto11|NamesTheCause|RunsACA|Rolling|ForkedWorkers|$\
	OnlyMake|TheLightClient|HAProxy|Apache|ChangingShared|JavaKeeps|JavaLeaves|JavaBehaves
