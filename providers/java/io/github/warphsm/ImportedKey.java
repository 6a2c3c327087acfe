package io.github.warphsm;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.ProviderException;
import java.util.function.Function;

/** A key whose value the program has, so that it can be put on the token whenever it is needed. It is for one engine. */
final class ImportedKey extends KeyRef {
    /** Tells keys apart, and holds no secret. */
    record Name(KeyKind kind, boolean secret, ByteBuffer fingerprint) {}

    private final Name name;
    private final Function<Attribute[], TokenKey> create;
    private Imports.Copy copy;

    private ImportedKey(Token token, Name name, Function<Attribute[], TokenKey> create) {
        super(token, name.kind);
        this.name = name;
        this.create = create;
    }

    static ImportedKey ofPublic(Token token, PointKey key) {
        return new ImportedKey(token, new Name(key.kind, false, ByteBuffer.wrap(key.point)),
                more -> TokenKey.temporary(() -> key.create(token, more), object -> new TokenKey(token, key.kind, object)));
    }

    static ImportedKey ofSecret(Token token, long objectClass, KeyKind kind, byte[] value) {
        return new ImportedKey(token, new Name(kind, true, fingerprint(value)), more -> {
            token.login(null);
            Attribute[] template = Attribute.join(more, Attribute.ofClass(objectClass), kind.attribute(), new Attribute(Ck.CKA_VALUE, value));
            return TokenKey.temporary(token, kind, () -> token.create(template));
        });
    }

    private static ByteBuffer fingerprint(byte[] value) {
        try {
            return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(value));
        } catch (NoSuchAlgorithmException e) {
            throw new ProviderException(e);
        }
    }

    /** Returns a temporary key that is the caller's own. */
    TokenKey make(Attribute... more) {
        return create.apply(more);
    }

    @Override
    Pin pin() {
        if (copy == null || !copy.pin()) {
            copy = token.imports.pin(name, this::make);
        }
        return copy;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof ImportedKey key && key.token == token && key.name.equals(name);
    }

    @Override
    public int hashCode() {
        return name.hashCode();
    }
}
