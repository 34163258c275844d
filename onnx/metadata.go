package onnx

import "slices"

// metadataProto is the part of a model's unread fields that holds its metadata_props.
type metadataProto struct {
	Entries []*entryProto `protobuf:"bytes,14,rep"`

	XXX_unrecognized []byte
}

func (m *metadataProto) Reset()       { *m = metadataProto{} }
func (*metadataProto) String() string { return "metadata" }
func (*metadataProto) ProtoMessage()  {}

// Metadata returns the value of one of the model's metadata_props, or "".
func (m *Model) Metadata(key string) string {
	metadata, _ := restore(m.Unread, &metadataProto{}) // What cannot be decoded has no entry.
	for _, entry := range metadata.Entries {
		if entry.Key == key {
			return entry.Value
		}
	}
	return ""
}

// SetMetadata adds or replaces one of the model's metadata_props.
func (m *Model) SetMetadata(key, value string) error {
	metadata, err := restore(m.Unread, &metadataProto{})
	if err == nil {
		others := slices.DeleteFunc(metadata.Entries, func(entry *entryProto) bool { return entry.Key == key })
		metadata.Entries = append(others, &entryProto{key, value})
		m.Unread = keep(metadata)
	}
	return err
}
