package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

// The expected names are in the form that RabbitMQ 4.2 logs for such subjects.
func TestSubjectsNameUsersAsInRabbitMQ(t *testing.T) {
	x520 := func(n int, value string) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, n}, Value: value}
	}
	subject := pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: "com"}},
		{x520(7, "München")},
		{x520(9, "Main 1")},
		{x520(10, "Acme, Inc.")},
		{x520(11, "a"), x520(11, "b")},
		{x520(3, `#or"d;<e>r\s=x `)},
		{x520(3, "two")},
		{{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: "a@b.c"}},
	}
	raw, err := asn1.Marshal(subject)
	if err != nil {
		t.Fatal(err)
	}
	c := &x509.Certificate{RawSubject: raw}
	c.Subject.FillFromRDNSequence(&subject)

	want := `EMAILADDRESS=a@b.c,CN=two,CN=\#or\"d\;\<e\>r\\s=x\ ,OU=a+OU=b,O=Acme\, Inc.,2.5.4.9=Main 1,L=M\C3\BCnchen,DC=com`
	if got := DistinguishedName(c); got != want {
		t.Errorf("the distinguished name is\n%s, not\n%s", got, want)
	}
	if got, want := CommonName(c), `#or"d;<e>r\s=x ,two`; got != want {
		t.Errorf("the common name is %q, not %q", got, want)
	}
}
