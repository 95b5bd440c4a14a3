//! A stack walker for any VM built on Rootwise, and a reference moving collector.
