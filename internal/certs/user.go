package certs

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const commonNameOID = "2.5.4.3"

// attributeNames are those that RabbitMQ spells out. It gives the others by number.
var attributeNames = map[string]string{
	commonNameOID: "CN", "2.5.4.4": "SN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "TITLE", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS",
	"2.5.4.44": "GENERATIONQUALIFIER", "2.5.4.65": "PSEUDONYM", "1.2.840.113549.1.9.1": "EMAILADDRESS",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// CommonName returns the common name of a certificate's subject. As in RabbitMQ,
// several are joined by commas, so that none of them passes for the whole.
func CommonName(c *x509.Certificate) string {
	var names []string
	for _, attribute := range c.Subject.Names {
		if attribute.Type.String() == commonNameOID {
			names = append(names, fmt.Sprint(attribute.Value))
		}
	}
	return strings.Join(names, ",")
}

// DistinguishedName returns a certificate's subject as RabbitMQ writes it: RFC
// 4514, with its own names for attributes. pkix.Name.String would not do, since it
// puts the attributes in an order of its own.
func DistinguishedName(c *x509.Certificate) string {
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(c.RawSubject, &subject); err != nil {
		return "" // which is no user's name
	}
	var parts []string
	for _, set := range slices.Backward(subject) {
		var pairs []string
		for _, attribute := range set {
			value, isText := attribute.Value.(string)
			if !isText {
				return ""
			}
			oid := attribute.Type.String()
			pairs = append(pairs, cmp.Or(attributeNames[oid], oid)+"="+escape(value))
		}
		parts = append(parts, strings.Join(pairs, "+"))
	}
	return strings.Join(parts, ",")
}

func escape(value string) string {
	var b strings.Builder
	for i, c := range []byte(value) {
		switch {
		case c < ' ' || c >= utf8.RuneSelf-1:
			fmt.Fprintf(&b, `\%02X`, c)
		case strings.IndexByte(`"+,;<>\`, c) >= 0, c == '#' && i == 0, c == ' ' && (i == 0 || i == len(value)-1):
			b.Write([]byte{'\\', c})
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}
