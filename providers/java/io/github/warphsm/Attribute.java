package io.github.warphsm;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.stream.Stream;

/** One entry of a PKCS#11 template. */
record Attribute(long type, byte[] value) {
    static final Attribute ON_TOKEN = set(Ck.CKA_TOKEN);
    static final Attribute[] READABLE = {new Attribute(Ck.CKA_SENSITIVE, new byte[1]), set(Ck.CKA_EXTRACTABLE)};

    static Attribute set(long type) {
        return new Attribute(type, new byte[] {1});
    }

    static Attribute[] join(Attribute[] some, Attribute... more) {
        return Stream.of(some, more).flatMap(Arrays::stream).toArray(Attribute[]::new);
    }

    static Attribute of(long type, long number) {
        return new Attribute(type, ByteBuffer.allocate(Long.BYTES).order(ByteOrder.nativeOrder()).putLong(number).array());
    }

    static Attribute ofClass(long objectClass) {
        return of(Ck.CKA_CLASS, objectClass);
    }

    static Attribute label(String label) {
        return new Attribute(Ck.CKA_LABEL, label.getBytes(StandardCharsets.UTF_8));
    }
}
