package io.github.warphsm;

import java.io.IOException;
import java.math.BigInteger;
import java.security.AlgorithmParameters;
import java.security.AlgorithmParametersSpi;
import java.security.GeneralSecurityException;
import java.security.NoSuchAlgorithmException;
import java.security.Provider;
import java.security.Security;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.ECFieldFp;
import java.security.spec.ECGenParameterSpec;
import java.security.spec.ECParameterSpec;
import java.security.spec.ECPoint;
import java.security.spec.EllipticCurve;
import java.security.spec.InvalidParameterSpecException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/**
 * Teaches the JDK the name of the SM2 curve. Its certificate parser asks only the first provider of
 * EC parameters, and fails on a curve which that one does not know. So this provider goes just before
 * that one, offers nothing else, and passes every other curve on to it.
 */
@SuppressWarnings("serial")
final class SM2Curve extends Provider {
    static final String NAME = "sm2p256v1";

    /** GB/T 32918.5. */
    static final ECParameterSpec SPEC = new ECParameterSpec(
            new EllipticCurve(
                    new ECFieldFp(hex("fffffffeffffffffffffffffffffffffffffffff00000000ffffffffffffffff")),
                    hex("fffffffeffffffffffffffffffffffffffffffff00000000fffffffffffffffc"),
                    hex("28e9fa9e9d9f5e344d5a9e4bcf6509a7f39789f515ab8f92ddbcbd414d940e93")),
            new ECPoint(
                    hex("32c4ae2c1f1981195f9904466a39c9948fe30bbff2660be1715a4589334c74c7"),
                    hex("bc3736a2f4f6779c59bdcee36b692153d0a9877cc62a474002df32e52139f0a0")),
            hex("fffffffeffffffffffffffffffffffff7203df6b21c6052b53bbf40939d54123"),
            1);

    private static final byte[] OID = HexFormat.of().parseHex("06082a811ccf5501822d");

    private SM2Curve(Provider next) {
        super("WarpHSM-Curve", "1", "the name of the SM2 curve");
        putService(new Offer(this, "AlgorithmParameters", "EC", () -> new Parameters(next), "EllipticCurve", "1.2.840.10045.2.1"));
    }

    private static BigInteger hex(String digits) {
        return new BigInteger(digits, 16);
    }

    static synchronized void install() throws NoSuchAlgorithmException {
        AlgorithmParameters first = AlgorithmParameters.getInstance("EC");
        try {
            first.init(OID);
        } catch (IOException unknown) {
            Provider next = first.getProvider();
            Security.insertProviderAt(new SM2Curve(next), List.of(Security.getProviders()).indexOf(next) + 1);
        }
    }

    private static final class Parameters extends AlgorithmParametersSpi {
        private final AlgorithmParameters other;
        private boolean sm2;

        Parameters(Provider next) throws GeneralSecurityException {
            other = AlgorithmParameters.getInstance("EC", next);
        }

        @Override
        protected void engineInit(AlgorithmParameterSpec spec) throws InvalidParameterSpecException {
            sm2 = spec == SPEC;
            if (!sm2) {
                other.init(spec);
            }
        }

        @Override
        protected void engineInit(byte[] encoded) throws IOException {
            sm2 = Arrays.equals(encoded, OID);
            if (!sm2) {
                other.init(encoded);
            }
        }

        @Override
        protected void engineInit(byte[] encoded, String format) throws IOException {
            engineInit(encoded);
        }

        @Override
        protected <T extends AlgorithmParameterSpec> T engineGetParameterSpec(Class<T> type) throws InvalidParameterSpecException {
            if (!sm2) {
                return other.getParameterSpec(type);
            }
            return List.of(SPEC, new ECGenParameterSpec(NAME)).stream()
                    .filter(type::isInstance)
                    .map(type::cast)
                    .findFirst()
                    .orElseThrow(() -> new InvalidParameterSpecException("a curve is not a " + type.getName()));
        }

        @Override
        protected byte[] engineGetEncoded() throws IOException {
            return sm2 ? OID.clone() : other.getEncoded();
        }

        @Override
        protected byte[] engineGetEncoded(String format) throws IOException {
            return engineGetEncoded();
        }

        @Override
        protected String engineToString() {
            return sm2 ? NAME : other.toString();
        }
    }
}
