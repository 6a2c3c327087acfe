package io.github.warphsm;

import java.io.NotSerializableException;
import java.io.ObjectOutputStream;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.security.Key;
import java.security.PrivateKey;
import java.security.ProviderException;
import java.security.PublicKey;
import java.security.SecureRandom;
import java.security.interfaces.ECKey;
import java.security.spec.ECParameterSpec;
import java.util.Arrays;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import javax.crypto.SecretKey;
import javax.security.auth.Destroyable;

/**
 * A key that lives on a token. A generated or extracted key is temporary until it is stored: it ends
 * with {@link #destroy}, with its last reference, or with the process.
 */
@SuppressWarnings("serial")
public class TokenKey extends KeyRef implements Key, Destroyable {
    private static final int ID_SIZE = 16;

    private final long handle;
    private Cleaner.Cleanable remover;
    private volatile boolean destroyed;

    static class Private extends TokenKey implements PrivateKey {
        Private(Token token, KeyKind kind, long handle) {
            super(token, kind, handle);
        }
    }

    static final class PrivateSM2 extends Private implements ECKey {
        PrivateSM2(Token token, long handle) {
            super(token, KeyKind.SM2, handle);
        }

        @Override
        public ECParameterSpec getParams() {
            return SM2Curve.SPEC;
        }
    }

    static final class Secret extends TokenKey implements SecretKey {
        Secret(Token token, KeyKind kind, long handle) {
            super(token, kind, handle);
        }
    }

    TokenKey(Token token, KeyKind kind, long handle) {
        super(token, kind);
        this.handle = handle;
    }

    /** Wraps a private or secret object. */
    static TokenKey of(Token token, KeyKind kind, long handle) {
        return switch (kind) {
            case SM2 -> new PrivateSM2(token, handle);
            case SM4, HMAC -> new Secret(token, kind, handle);
            default -> new Private(token, kind, handle);
        };
    }

    /** Makes a session object, and returns the key that owns it. */
    static TokenKey temporary(LongSupplier make, LongFunction<TokenKey> wrap) {
        long object = Reclaimer.make(make::getAsLong);
        TokenKey key = wrap.apply(object);
        Token home = key.token;
        key.remover = Reclaimer.register(key, () -> home.destroy(object));
        return key;
    }

    /** The same, for a private or secret object. */
    static TokenKey temporary(Token token, KeyKind kind, LongSupplier make) {
        return temporary(make, object -> of(token, kind, object));
    }

    @Override
    Pin pin() {
        return new Pin(this);
    }

    long handle() {
        if (destroyed) {
            throw new IllegalStateException("the key has been destroyed");
        }
        return handle;
    }

    byte[] attribute(long type) {
        try {
            return token.bytes(handle(), type);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    boolean has(long flag) {
        return attribute(flag)[0] != 0;
    }

    /** Returns the value of a readable, temporary key, and ends the key. */
    byte[] takeValue() {
        try {
            return attribute(Ck.CKA_VALUE);
        } finally {
            destroy();
        }
    }

    /** Returns the public half of an SM2 key, or the master public key of an SM9 key. */
    public PublicKey getPublicKey() {
        return publicHalf();
    }

    PointKey publicHalf() {
        if (kind.isSecret()) {
            throw new UnsupportedOperationException("a secret key has no public half");
        }
        if (kind != KeyKind.SM2) {
            return (PointKey) SM9.masterPublicKey(attribute(Ck.CKA_SM9_MASTER_PUBLIC));
        }
        byte[] octetString = attribute(Ck.CKA_EC_POINT);
        return new SM2PublicKey(Arrays.copyOfRange(octetString, 2, octetString.length));
    }

    /** Copies the key, and its public half, to the token's storage under a label that is not in use. */
    public TokenKey store(String label) {
        if (token.find(Attribute.label(label), Attribute.ON_TOKEN).length > 0) {
            throw new ProviderException("the token already has an object labelled " + label);
        }
        return copy(label);
    }

    TokenKey copy(String label) {
        byte[] random = new byte[ID_SIZE];
        new SecureRandom().nextBytes(random);
        Attribute[] names = {Attribute.ON_TOKEN, Attribute.label(label), new Attribute(Ck.CKA_ID, random)};
        TokenKey stored = of(token, kind, token.copy(handle(), names));
        if (kind.point != 0) {
            publicHalf().create(token, names);
        }
        Reference.reachabilityFence(this);
        return stored;
    }

    /** Ends a temporary key. A stored key stays on the token, and only this reference to it ends. */
    @Override
    public void destroy() {
        destroyed = true;
        if (remover != null) {
            remover.clean();
        }
    }

    @Override
    public boolean isDestroyed() {
        return destroyed;
    }

    @Override
    public String getAlgorithm() {
        return kind.algorithm;
    }

    @Override
    public String getFormat() {
        return null;
    }

    @Override
    public byte[] getEncoded() {
        return null;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof TokenKey key && key.token == token && key.handle == handle;
    }

    @Override
    public int hashCode() {
        return Long.hashCode(handle);
    }

    @Override
    public String toString() {
        return "WarpHSM " + kind + " key " + handle;
    }

    private void writeObject(ObjectOutputStream out) throws NotSerializableException {
        throw new NotSerializableException("a key cannot leave its token");
    }
}
