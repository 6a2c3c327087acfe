package io.github.warphsm;

import java.math.BigInteger;
import java.security.InvalidKeyException;
import java.security.interfaces.ECPublicKey;
import java.security.spec.ECParameterSpec;
import java.security.spec.ECPoint;
import java.util.Arrays;
import java.util.HexFormat;

/** An SM2 public key, in the forms that other providers take. */
final class SM2PublicKey extends PointKey implements ECPublicKey {
    private static final long serialVersionUID = 1;
    private static final int COORDINATE = 32, POINT = 1 + 2 * COORDINATE;

    /** A SubjectPublicKeyInfo up to its point: id-ecPublicKey, the curve, and the head of a BIT STRING. */
    private static final byte[] HEAD = HexFormat.of().parseHex("3059301306072a8648ce3d020106082a811ccf5501822d034200");

    SM2PublicKey(byte[] point) {
        super(KeyKind.SM2, point);
    }

    static SM2PublicKey parse(byte[] encoded) throws InvalidKeyException {
        if (encoded == null || encoded.length != HEAD.length + POINT || !Arrays.equals(encoded, 0, HEAD.length, HEAD, 0, HEAD.length)) {
            throw new InvalidKeyException("not an SM2 public key with a named curve and an uncompressed point");
        }
        return new SM2PublicKey(Arrays.copyOfRange(encoded, HEAD.length, encoded.length));
    }

    @Override
    public String getFormat() {
        return "X.509";
    }

    @Override
    public byte[] getEncoded() {
        return Operation.concat(HEAD, point);
    }

    @Override
    public ECPoint getW() {
        return new ECPoint(new BigInteger(1, point, 1, COORDINATE), new BigInteger(1, point, 1 + COORDINATE, COORDINATE));
    }

    @Override
    public ECParameterSpec getParams() {
        return SM2Curve.SPEC;
    }
}
