package sm9

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms"
)

// SM9 key exchange takes two derivations, as SM2's does. The first turns a user key into a
// one-time key of type CKK_SM9_EXCHANGE, whose value is the user key's with a ticket after it. The
// second turns that into the agreed secret.

const (
	exchangeStateSize = DecryptionKeySize + TicketSize
	roleInitiator     = 1
	roleResponder     = 2
)

func exchangeKeys() *mechanisms.KeyType {
	return newKeyType(ck.KeySM9Exchange, completeExchange, map[ck.Class][]ck.Attribute{
		ck.ClassPrivateKey: {ck.SM9ID, ck.SM9HID, ck.SM9MasterPublic, ck.SM9PeerID, ck.ExchangeMessage},
	})
}

func deriveExchange(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
	if base.Type == ck.KeySM9Enc {
		return beginExchange(base, param, key)
	}
	return finishExchange(base, param, key)
}

func completeExchange(class ck.Class, key *ck.Template) error {
	values, err := key.Need(ck.Value, ck.SM9PeerID, ck.ExchangeMessage, ck.SM9HID)
	if err != nil {
		return err
	}
	if len(values[0]) != exchangeStateSize || !ValidIdentity(values[1]) {
		return ck.AttributeValueInvalid.Errorf("the template does not hold the state of an SM9 key exchange")
	}
	user := append(ck.Template{ck.Value.Bytes(values[0][:DecryptionKeySize])}, *key...)
	return encryptionFamily.completeUser(class, &user)
}

func beginExchange(base *mechanisms.Key, peer []byte, key mechanisms.Draft) error {
	if err := identityParam(peer); err != nil {
		return err
	}
	if err := inherit(key, base, ck.KeySM9Exchange, base.Attribute(ck.SM9ID)); err != nil {
		return err
	}
	state, message := make([]byte, exchangeStateSize), make([]byte, PointSize)
	key.Set(ck.Value.Bytes(state))
	ticket := state[copy(state, base.Value):]
	if err := oneItem(base, peer).into(message, ticket).run(ExchangeStart, ck.MechanismParamInvalid); err != nil {
		return err
	}
	// The value holds the user key, whatever that key's own attributes allow.
	return key.Settle(ck.SM9PeerID.Text(string(peer)), ck.ExchangeMessage.Bytes(message),
		ck.Sensitive.Bool(true), ck.Extractable.Bool(false), ck.Derive.Bool(true))
}

func validRole(role byte) bool { return role == roleInitiator || role == roleResponder }

// finishExchange takes role‖R, and after it the peer's confirmation if that is to be checked.
func finishExchange(base *mechanisms.Key, param []byte, key mechanisms.Draft) error {
	const least = 1 + PointSize
	if len(param) != least && len(param) != least+ConfirmationSize || !validRole(param[0]) {
		return ck.MechanismParamInvalid.Errorf("the parameter is not role‖R or role‖R‖confirmation")
	}
	secret, err := key.Secret(0)
	if err != nil {
		return err
	}
	send, expect := make([]byte, ConfirmationSize), make([]byte, ConfirmationSize)
	s := oneItem(base, base.Attribute(ck.SM9PeerID), base.Value[DecryptionKeySize:], param[1:least], param[least:])
	s.Initiator = param[0] == roleInitiator
	s.rejection = errConfirmation
	if err := s.into(secret, send, expect).run(ExchangeFinish, ck.MechanismParamInvalid); err != nil {
		return err
	}
	return key.Settle(ck.ExchangeConfirmation.Bytes(send), ck.ExchangeExpected.Bytes(expect))
}

var errConfirmation = ck.SignatureInvalid.Errorf("the peer's confirmation is wrong: the two sides do not have the same key")
