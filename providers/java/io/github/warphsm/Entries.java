package io.github.warphsm;

import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.security.KeyStoreException;
import java.security.ProviderException;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;

/**
 * A token's objects, grouped by label. A key's certificate is an object with the key's label and ID,
 * and the certificates above it lie end to end in one data object.
 */
record Entries(Token token) {
    private static final Attribute CHAIN = new Attribute(Ck.CKA_APPLICATION, "WarpHSM certificate chain".getBytes(StandardCharsets.US_ASCII));

    private LongStream find(long objectClass, Attribute... more) {
        List<Attribute> template = new ArrayList<>(List.of(Attribute.ofClass(objectClass), Attribute.ON_TOKEN));
        template.addAll(List.of(more));
        return Arrays.stream(token.find(template.toArray(Attribute[]::new)));
    }

    private LongStream keys(Attribute... more) {
        return LongStream.concat(find(Ck.CKO_PRIVATE_KEY, more), find(Ck.CKO_SECRET_KEY, more));
    }

    private Optional<KeyKind> kind(long key) {
        return KeyKind.of(token.number(key, Ck.CKA_KEY_TYPE));
    }

    /** Whether the label belongs to a key of another type. SunPKCS11 labels only such a key's certificate. */
    private boolean foreign(String label) {
        Attribute name = Attribute.label(label);
        LongStream certified = find(Ck.CKO_CERTIFICATE, name)
                .mapToObj(certificate -> token.bytes(certificate, Ck.CKA_ID))
                .filter(id -> id.length > 0)
                .flatMapToLong(id -> find(Ck.CKO_PRIVATE_KEY, new Attribute(Ck.CKA_ID, id)));
        long[] named = keys(name).toArray();
        return (named.length > 0 ? Arrays.stream(named) : certified).anyMatch(key -> kind(key).isEmpty());
    }

    List<String> labels() {
        return LongStream.concat(keys(), find(Ck.CKO_CERTIFICATE))
                .mapToObj(object -> new String(token.bytes(object, Ck.CKA_LABEL), StandardCharsets.UTF_8))
                .distinct()
                .filter(label -> !label.isEmpty() && !foreign(label))
                .sorted()
                .toList();
    }

    /** Returns null if no SM key has the label. */
    TokenKey key(String label) {
        List<TokenKey> found = keys(Attribute.label(label))
                .boxed()
                .flatMap(key -> kind(key).map(kind -> TokenKey.of(token, kind, key)).stream())
                .toList();
        if (found.size() > 1) {
            throw new ProviderException(found.size() + " keys are labelled " + label + ": give them different labels");
        }
        return found.isEmpty() ? null : found.get(0);
    }

    boolean hasKey(String label) {
        return keys(Attribute.label(label)).anyMatch(key -> kind(key).isPresent());
    }

    /** Returns the certificate with the label and those above it, or none. */
    List<Certificate> chain(String label) {
        Attribute name = Attribute.label(label);
        List<Certificate> chain = new ArrayList<>();
        if (!foreign(label)) {
            find(Ck.CKO_CERTIFICATE, name).limit(1).forEach(leaf -> chain.addAll(parse(leaf)));
        }
        if (!chain.isEmpty()) {
            find(Ck.CKO_DATA, name, CHAIN).limit(1).forEach(rest -> chain.addAll(parse(rest)));
        }
        return chain;
    }

    private List<Certificate> parse(long object) {
        try {
            return List.copyOf(CertificateFactory.getInstance("X.509").generateCertificates(new ByteArrayInputStream(token.bytes(object, Ck.CKA_VALUE))));
        } catch (CertificateException e) {
            throw new ProviderException("a certificate on the token is unreadable: " + e.getMessage(), e);
        }
    }

    /** Replaces an entry. The old objects go only once the new ones are there. With no key and no chain, it deletes. */
    void replace(String label, TokenKey key, List<X509Certificate> chain) throws KeyStoreException, CertificateException {
        if (foreign(label)) {
            throw new KeyStoreException(label + " is the label of a key that is not an SM key");
        }
        Attribute name = Attribute.label(label);
        boolean sameKey = key != null && keys(name).anyMatch(old -> old == key.handle());
        LongStream certificates = LongStream.concat(find(Ck.CKO_CERTIFICATE, name), find(Ck.CKO_DATA, name, CHAIN));
        LongStream halves = LongStream.concat(keys(name), find(Ck.CKO_PUBLIC_KEY, name).filter(open -> kind(open).isPresent()));
        long[] old = (sameKey ? certificates : LongStream.concat(certificates, halves)).toArray();
        byte[] id = key == null ? Operation.EMPTY : (sameKey ? key : key.copy(label)).attribute(Ck.CKA_ID);
        if (!chain.isEmpty()) {
            write(name, id, chain);
        }
        Arrays.stream(old).forEach(token::destroy);
    }

    private void write(Attribute name, byte[] id, List<X509Certificate> chain) throws CertificateException {
        X509Certificate leaf = chain.get(0);
        token.create(Attribute.ofClass(Ck.CKO_CERTIFICATE), Attribute.ON_TOKEN, name, new Attribute(Ck.CKA_ID, id),
                Attribute.of(Ck.CKA_CERTIFICATE_TYPE, Ck.CKC_X_509),
                new Attribute(Ck.CKA_SUBJECT, leaf.getSubjectX500Principal().getEncoded()),
                new Attribute(Ck.CKA_ISSUER, leaf.getIssuerX500Principal().getEncoded()),
                new Attribute(Ck.CKA_VALUE, leaf.getEncoded()));
        byte[] rest = Operation.EMPTY;
        for (X509Certificate above : chain.subList(1, chain.size())) {
            rest = Operation.concat(rest, above.getEncoded());
        }
        if (rest.length > 0) {
            token.create(Attribute.ofClass(Ck.CKO_DATA), Attribute.ON_TOKEN, name, CHAIN, new Attribute(Ck.CKA_VALUE, rest));
        }
    }
}
