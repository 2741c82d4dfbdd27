package wire

import "bytes"

// BasicProperties is [Properties] decoded, for paths where speed does not
// matter. A nil field is absent, which is not the same as empty or zero.
type BasicProperties struct {
	ContentType     *string
	ContentEncoding *string
	Headers         Table
	DeliveryMode    *uint8
	Priority        *uint8
	CorrelationID   *string
	ReplyTo         *string
	Expiration      *string
	MessageID       *string
	Timestamp       *uint64 // in seconds since 1970, by convention
	Type            *string
	UserID          *string
	AppID           *string
	ClusterID       *string
}

// fields returns a pointer to the field of each property.
func (b *BasicProperties) fields() [16]any {
	return [16]any{
		propContentType: &b.ContentType, propContentEncoding: &b.ContentEncoding, propHeaders: &b.Headers,
		propDeliveryMode: &b.DeliveryMode, propPriority: &b.Priority, propCorrelationID: &b.CorrelationID,
		propReplyTo: &b.ReplyTo, propExpiration: &b.Expiration, propMessageID: &b.MessageID,
		propTimestamp: &b.Timestamp, propType: &b.Type, propUserID: &b.UserID,
		propAppID: &b.AppID, propClusterID: &b.ClusterID,
	}
}

// Decode validates p and overwrites b with a copy of its values.
func (b *BasicProperties) Decode(p Properties) error {
	*b = BasicProperties{}
	if err := p.Scan(new(Summary)); err != nil {
		return err
	}
	d := decoder{rest: p.orNone()}
	flags, fields := d.short(), b.fields()
	for k := propContentType; k >= propClusterID; k-- {
		if flags&k.flag() == 0 {
			continue
		}
		switch field := fields[k].(type) {
		case **string:
			*field = new(d.shortString())
		case **uint8:
			*field = new(d.octet())
		case **uint64:
			*field = new(d.longLong())
		case *Table:
			*field = bytes.Clone(d.longBytes())
		}
	}
	return nil
}

// Append appends the encoded properties to dst.
func (b BasicProperties) Append(dst []byte) Properties {
	flagsAt := len(dst)
	dst = append(dst, noProperties...)
	flags, fields := uint16(0), b.fields()
	for k := propContentType; k >= propClusterID; k-- {
		before := len(dst)
		if dst = appendProperty(dst, fields[k]); len(dst) > before {
			flags |= k.flag()
		}
	}
	be.PutUint16(dst[flagsAt:], flags)
	return dst
}

// appendProperty appends the value of a field of BasicProperties, if it has one.
func appendProperty(dst []byte, field any) []byte {
	switch field := field.(type) {
	case **string:
		if *field != nil {
			return appendShortString(dst, **field)
		}
	case **uint8:
		if *field != nil {
			return append(dst, **field)
		}
	case **uint64:
		if *field != nil {
			return be.AppendUint64(dst, **field)
		}
	case *Table:
		if *field != nil {
			return appendLongString(dst, *field)
		}
	}
	return dst
}
