"""Each wire protocol: authentication, and a serializer over a call or an engine stream."""
