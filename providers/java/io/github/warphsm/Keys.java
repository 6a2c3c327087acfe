package io.github.warphsm;

import java.security.InvalidKeyException;
import java.security.Key;
import java.security.PublicKey;
import java.security.interfaces.ECPrivateKey;
import javax.crypto.SecretKey;

/** Gives a provider its token, and brings keys from elsewhere onto it as session objects. */
final class Keys {
    private final String label;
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

    KeyRef adopt(Key key, KeyKind wanted) throws InvalidKeyException {
        // Refusing another provider's private key here is what makes the JCA go on to that provider.
        KeyRef own = key instanceof ECPrivateKey ? null : adopt(key);
        if (own == null || own.kind != wanted) {
            throw new InvalidKeyException("this needs a key of type " + wanted + " on the token");
        }
        return own;
    }

    KeyRef adopt(Key key) throws InvalidKeyException {
        if (key instanceof TokenKey own) {
            return own;
        }
        return checked(key instanceof PublicKey open ? adoptPublic(open) : adoptSecret(key));
    }

    /** Takes the bytes of a secret key whatever algorithm it names, as the JDK's MACs do. */
    KeyRef adoptAs(Key key, KeyKind wanted) throws InvalidKeyException {
        ImportedKey raw = adoptRaw(key, wanted);
        return raw == null ? adopt(key, wanted) : checked(raw);
    }

    private static ImportedKey checked(ImportedKey imported) throws InvalidKeyException {
        try {
            imported.pin().close(); // so that init is the call that refuses a bad key
            return imported;
        } catch (TokenException e) {
            throw new InvalidKeyException("the token refuses the key: " + e.getMessage(), e);
        }
    }

    private ImportedKey adoptPublic(PublicKey key) throws InvalidKeyException {
        PointKey point = key instanceof PointKey own ? own : SM2PublicKey.parse(key.getEncoded());
        return ImportedKey.ofPublic(token(), point);
    }

    private ImportedKey adoptRaw(Key key, KeyKind kind) {
        byte[] raw = key instanceof SecretKey && "RAW".equals(key.getFormat()) ? key.getEncoded() : null;
        // Some keys give out their own array, which may change.
        return raw == null ? null : ImportedKey.ofSecret(token(), Ck.CKO_SECRET_KEY, kind, raw.clone());
    }

    private ImportedKey adoptSecret(Key key) throws InvalidKeyException {
        ImportedKey raw = key == null ? null : KeyKind.ofSecret(key.getAlgorithm()).map(kind -> adoptRaw(key, kind)).orElse(null);
        if (raw != null) {
            return raw;
        }
        if (key instanceof ECPrivateKey scalar && scalar.getParams().getOrder().equals(SM2Curve.SPEC.getOrder())) {
            return ImportedKey.ofSecret(token(), Ck.CKO_PRIVATE_KEY, KeyKind.SM2, scalar.getS().toByteArray());
        }
        throw new InvalidKeyException("not an SM2, SM4, HmacSM3 or SM9 key");
    }
}
