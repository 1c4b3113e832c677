%YAML 1.1
---
# On top of settings.yaml: every protocol, and every type of event but `stats`, with their options.
app-layer:
  protocols:
    dnp3: {enabled: yes}
    enip: {enabled: yes}
    modbus: {enabled: yes}
    pgsql: {enabled: yes}

outputs:
  - eve-log:
      filename: eve.json
      community-id: yes
      ethernet: yes
      pcap-file: yes
      types:
        - alert: {payload: yes, packet: yes, tagged-packets: yes, verdict: yes}
        - anomaly: {types: {decode: yes, stream: yes, applayer: yes}}
        - http: {extended: yes}
        - tls: {extended: yes}
        - smtp: {extended: yes}
        - arp
        - bittorrent-dht
        - dcerpc
        - dhcp
        - dnp3
        - dns
        - doh2
        - drop
        - enip
        - files
        - flow
        - ftp
        - http2
        - ike
        - krb5
        - ldap
        - mdns
        - modbus
        - mqtt
        - netflow
        - nfs
        - ntp
        - pgsql
        - pop3
        - quic
        - rdp
        - rfb
        - sip
        - smb
        - snmp
        - ssh
        - tftp
        - websocket
