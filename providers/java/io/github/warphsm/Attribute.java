package io.github.warphsm;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** One entry of a PKCS#11 template. */
record Attribute(long type, byte[] value) {
    static final Attribute ON_TOKEN = new Attribute(Ck.CKA_TOKEN, new byte[] {1});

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
