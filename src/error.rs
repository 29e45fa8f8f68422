//! The one error type: a status in HIP's numbering, and a sentence that names the cause.

use std::borrow::Cow;
use std::fmt;

/// The result of a lazyhip call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Its `Display` text names the cause.
#[derive(Clone, Debug)]
pub struct Error {
    status: Status,
    message: Cow<'static, str>,
}

/// The sorts of failure that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A length, offset or pointer is out of range.
    InvalidArgument,
    /// The buffer was destroyed, by its owner or by a shutdown.
    InvalidHandle,
    /// No backend in the list has a usable device.
    NoBackend,
    /// The device or the host is short of memory.
    OutOfMemory,
    /// The device or its runtime lacks the feature.
    NotSupported,
    /// The device or its runtime reported a failure.
    Device,
    /// This process was forked from one that had already started lazyhip.
    Forked,
    /// A `LAZYHIP_*` variable holds a value that means nothing.
    Configuration,
    /// A kernel ran and gave the wrong answer.
    WrongResult,
    /// A bug in lazyhip.
    Internal,
}

/// HIP's statuses under their own numbers, and below zero those that only lazyhip tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Internal = -4,
    WrongResult = -3,
    Configuration = -2,
    Forked = -1,
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidConfiguration = 9,
    InvalidPitchValue = 12,
    InvalidSymbol = 13,
    InvalidDevicePointer = 17,
    InvalidMemcpyDirection = 21,
    MissingConfiguration = 52,
    InvalidDeviceFunction = 98,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    UnsupportedLimit = 215,
    InvalidKernelFile = 218,
    FileNotFound = 301,
    OperatingSystem = 304,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchOutOfResources = 701,
    LaunchTimeOut = 702,
    PeerAccessAlreadyEnabled = 704,
    PeerAccessNotEnabled = 705,
    ContextIsDestroyed = 709,
    Assert = 710,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    StreamCaptureUnsupported = 900,
    StreamCaptureInvalidated = 901,
    StreamCaptureUnmatched = 903,
    StreamCaptureUnjoined = 904,
    StreamCaptureIsolation = 905,
    StreamCaptureImplicit = 906,
    CapturedEvent = 907,
    StreamCaptureWrongThread = 908,
    GraphExecUpdateFailure = 910,
    Unknown = 999,
}

impl Status {
    /// An error with this status.
    pub fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        Error { status: self, message: message.into() }
    }

    /// Fails with this status unless `holds`.
    pub fn unless(self, holds: bool, message: &'static str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.because(message)) }
    }

    /// Whether it is one that a kernel's failure gives.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::IllegalAddress | Self::LaunchFailure | Self::Assert)
    }

    /// The `hipError_t` that a HIP caller sees.
    pub fn hip_code(self) -> i32 {
        match self {
            Self::Forked | Self::Configuration => Self::NotInitialized as i32,
            Self::Internal | Self::WrongResult => Self::Unknown as i32,
            _ => self as i32,
        }
    }
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        match self.status {
            Status::Internal => ErrorKind::Internal,
            Status::WrongResult => ErrorKind::WrongResult,
            Status::Configuration => ErrorKind::Configuration,
            Status::Forked => ErrorKind::Forked,
            Status::InvalidValue => ErrorKind::InvalidArgument,
            Status::OutOfMemory => ErrorKind::OutOfMemory,
            Status::NoDevice => ErrorKind::NoBackend,
            Status::InvalidHandle => ErrorKind::InvalidHandle,
            Status::NotSupported => ErrorKind::NotSupported,
            _ => ErrorKind::Device,
        }
    }

    #[doc(hidden)]
    pub fn status(&self) -> Status {
        self.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
