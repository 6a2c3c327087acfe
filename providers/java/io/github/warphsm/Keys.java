package io.github.warphsm;

import java.security.InvalidKeyException;
import java.security.Key;
import java.security.PublicKey;
import java.security.interfaces.ECPrivateKey;
import java.util.Arrays;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import javax.crypto.SecretKey;

/** Gives a provider its token, and brings keys from elsewhere onto it as session objects. */
final class Keys {
    private final String label;
    private final Map<Key, TokenKey> adopted = Collections.synchronizedMap(new WeakHashMap<>());
    private volatile Token token;

    Keys(String label) {
        this.label = label;
    }

    Token token() {
        if (token == null) {
            token = Token.open(label);
        }
        return token;
    }

    Token loggedIn() {
        token().login(null);
        return token;
    }

    TokenKey adopt(Key key, KeyKind wanted) throws InvalidKeyException {
        // Refusing another provider's private key here is what makes the JCA go on to that provider.
        TokenKey own = key instanceof ECPrivateKey ? null : adopt(key);
        if (own == null || own.kind != wanted) {
            throw new InvalidKeyException("this needs a key of type " + wanted + " on the token");
        }
        return own;
    }

    /** The copy on the token serves for as long as the program keeps the key. */
    TokenKey adopt(Key key) throws InvalidKeyException {
        TokenKey known = key instanceof TokenKey own ? own : adopted.get(key);
        if (known == null) {
            try {
                known = key instanceof PublicKey open ? adoptPublic(open) : adoptSecret(key);
            } catch (TokenException e) {
                throw new InvalidKeyException("the token refuses the key: " + e.getMessage(), e);
            }
            adopted.put(key, known);
        }
        return known;
    }

    private TokenKey adoptPublic(PublicKey key) throws InvalidKeyException {
        PointKey point = key instanceof PointKey own ? own : SM2PublicKey.parse(key.getEncoded());
        return new TokenKey(token(), point.kind, point.create(token())).temporary();
    }

    private TokenKey adoptSecret(Key key) throws InvalidKeyException {
        if (key instanceof SecretKey && "SM4".equalsIgnoreCase(key.getAlgorithm()) && "RAW".equals(key.getFormat())) {
            return create(Ck.CKO_SECRET_KEY, KeyKind.SM4, key.getEncoded());
        }
        if (key instanceof ECPrivateKey scalar && scalar.getParams().getOrder().equals(SM2Curve.SPEC.getOrder())) {
            return create(Ck.CKO_PRIVATE_KEY, KeyKind.SM2, scalar.getS().toByteArray());
        }
        throw new InvalidKeyException("not an SM2, SM4 or SM9 key");
    }

    private TokenKey create(long objectClass, KeyKind kind, byte[] value) {
        try {
            long handle = loggedIn().create(Attribute.ofClass(objectClass), kind.attribute(), new Attribute(Ck.CKA_VALUE, value));
            return TokenKey.of(token, kind, handle).temporary();
        } finally {
            Arrays.fill(value, (byte) 0);
        }
    }
}
