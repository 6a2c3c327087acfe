package io.github.warphsm;

import java.security.PublicKey;
import java.util.Arrays;
import java.util.HexFormat;

/** A public key, which is a point and belongs to no token. */
class PointKey implements PublicKey {
    private static final long serialVersionUID = 1;

    final KeyKind kind;
    final byte[] point;

    PointKey(KeyKind kind, byte[] point) {
        this.kind = kind;
        this.point = point.clone();
    }

    long create(Token token, Attribute... more) {
        Attribute[] own = {Attribute.ofClass(Ck.CKO_PUBLIC_KEY), kind.attribute(), new Attribute(kind.point, point)};
        return token.create(Attribute.join(Attribute.join(own, kind.uses()), more));
    }

    @Override
    public String getAlgorithm() {
        return kind.algorithm;
    }

    @Override
    public String getFormat() {
        return "RAW";
    }

    @Override
    public byte[] getEncoded() {
        return point.clone();
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof PublicKey key && Arrays.equals(key.getEncoded(), getEncoded());
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(point);
    }

    @Override
    public String toString() {
        return kind + " public key " + HexFormat.of().formatHex(point);
    }
}
